"""Text as printed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orfkit.pipeline.reading.text.lexicon import phone_count, sounds_the_same, syllable_count
from orfkit.pipeline.reading.text.passage import parse_passage
from orfkit.pipeline.reading.text.spellings import spoken_forms


@pytest.mark.parametrize(
    ("printed", "said"),
    [
        ("“Don’t!”", "don't"),
        ("'Hello,'", "hello"),
        ("CAFÉ", "cafe"),
        ("ﬁsh", "fish"),
        ("well-known", "well known"),
        ("21", "twenty one"),
        ("3rd", "third"),
        ("1999.", "nineteen ninety nine"),
        ("1999", "one thousand nine hundred and ninety nine"),
        ("1,200", "one thousand two hundred"),
        ("100", "a hundred"),
        ("1980s", "nineteen eighties"),
        ("$5", "five dollars"),
        ("$1.50", "one dollar and fifty cents"),
        ("£2", "two pounds"),
        ("3.5%", "three point five percent"),
        ("7:05", "seven oh five"),
        ("1/2", "a half"),
        ("Mr.", "mister"),
        ("St.", "street"),
        ("&", "and"),
        ("5", "fifth"),
        ("2,50", "two hundred fifty"),
        ("1½", "one and a half"),
        ("VIII,", "the eighth"),
        ("U.S.A.", "you es ay"),
        ("EM3985771", "ee em three nine eight five seven seven one"),
        ("101", "one oh one"),
        ("365", "three sixty five"),
        ("B12", "bee twelve"),
    ],
)
def test_a_printed_word_may_be_said(printed, said):
    assert said in spoken_forms(printed)


def test_words_keep_their_print_and_know_their_breaks():
    words = parse_passage("“Stop!” said Mr. Day—twice. He sat , then left.We ran").words
    assert [(word.printed, word.break_after) for word in words] == [
        *[("“Stop!”", 1), ("said", 0), ("Mr.", 0), ("Day—", 1), ("twice.", 2)],
        *[("He", 0), ("sat ,", 1), ("then", 0), ("left.", 2), ("We", 0), ("ran", 2)],
    ]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("The Red Kite\nNina made a kite from a map.", 3),
        ("The red kite\r\n\r\nNina made a kite from a map.", 3),
        ("A red kite\nNina made a kite from an old map.", 3),
        ("Who Took the Kite?\n\nNina made a kite from a map.", 4),
        ("Nina made a kite from an\nold map, and it flew over the barn.", 0),
        ("Nina made a kite with\nOmar, and it flew over\nthe barn.", 0),
        ("Nina ran.\nShe had made a kite from a map.", 0),
        ("Look out!\n\nNina made a kite from a map.", 0),
        ("The Red Kite", 0),
        ("Where is Tom?\nTom is in the shed.", 0),
        ("One day Tom met Ann\nAnd they went to the park.", 0),
    ],
)
def test_a_title_line_is_told_from_a_first_line(text, title):
    passage = parse_passage(text)
    assert (len(passage.title), len(passage.words)) == (title, len(text.split()) - title)


@given(st.text() | st.text("0123456789$£.,:/%sthe '-\n"))
def test_any_text_gives_words_that_can_be_spelt(text):
    for word in parse_passage(text).words:
        assert word.forms and word.printed
        assert all(
            form.strip("' ") and set(form) <= set("abcdefghijklmnopqrstuvwxyz' ") for form in word.forms
        )


def test_pictures_are_not_words_and_a_word_broken_across_lines_is_one():
    assert [word.forms for word in parse_passage("• An ele-\nphant 🐘 ran.").words] == [
        ("an",),
        ("elephant",),
        ("ran",),
    ]


def test_the_dictionary_counts_and_guesses():
    assert (syllable_count("elephant"), phone_count("elephant")) == (3, 7)
    assert (syllable_count("twenty one"), syllable_count("zorblike"), phone_count("shoogle")) == (3, 2, 5)
    assert sounds_the_same("their", "there") and sounds_the_same("ice cream", "icecream")
    assert not sounds_the_same("horse", "house")
