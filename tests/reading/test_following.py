"""Following the reader among other voices and other talk, on made-up recognitions."""

import pytest
from performances import READ, TEXT, errors, perform

from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.judge.rivals import stems
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.reading.text.lexicon import pronunciations
from orfkit.pipeline.reading.text.respelling import neighbours, respell
from orfkit.pipeline.sample.readers import PASSAGES, printed

OTHER_STORIES = " ".join(
    word.lower().replace(".", " 0.5").replace(",", "")
    for name in PASSAGES
    if name != "frog"
    for word in printed(name)
)


def read(said):
    return read_along(perform(said)[0], 1e6, Annotation(TEXT))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("teacher: the small frog sleeps all day 1 child:", ""),
        ("teacher: the small frog 0.5 child:", "1 teacher: so my brother wants to catch him"),
        ("", "1 it was about a small frog and he sings at night and the brother was cross"),
        ("", f"1 {OTHER_STORIES} " * 4),
        (f"teacher: {OTHER_STORIES} 1 child:", ""),
    ],
    ids=["a model", "quotations", "a retelling", "minutes more", "long talk first"],
)
def test_what_is_said_round_the_reading_changes_nothing(before, after):
    reading = read(f"{before} {READ} {after}")
    assert reading.problem == "" and errors(reading) == {}
    assert reading.measures["wcpm"] == pytest.approx(read(READ).measures["wcpm"], abs=1)


@pytest.mark.parametrize("wait", [0.5, 2, 6])
@pytest.mark.parametrize("repeated", ["", "loudly"])
def test_a_word_that_the_teacher_gives_is_one_error_marked_as_told(wait, repeated):
    reading = read(READ.replace("loudly", f"{wait} teacher: loudly 0.5 child: {repeated}"))
    assert errors(reading) == {"loudly,": "misread"}
    assert reading.words["word"][reading.words["told"]].tolist() == ["loudly,"]


def test_a_neighbour_who_reads_on_earns_the_child_nothing():
    reading = read(READ.replace("at night", "0.5 neighbour: at night"))
    assert (reading.measures["words_correct"], reading.measures["not_reached"]) == (6, 13)
    assert reading.measures["other_voice_words"] == 13 and reading.measures["words_told"] == 0


def test_a_beginners_missed_word_does_not_make_the_next_one_late():
    assert errors(read(" 1.5 ".join(READ.split()).replace("brother", "0.6"))) == {"brother": "omitted"}


def test_an_interruption_does_not_end_the_reading():
    reading = read(READ.replace("my brother", f"my 1 {' '.join(OTHER_STORIES.split()[:30])} 1 brother"))
    assert reading.words["status"][-1] == "correct"


def test_phones_are_spelt_as_a_word_or_by_their_sound():
    assert respell(pronunciations("frogs")[0]) == "frogs" and respell(("F", "R", "AA", "P")) == "frop"


def test_a_words_rivals_are_its_stem_and_its_neighbours():
    assert [stems(word) for word in ("called", "frogs", "this", "red")] == [["call"], ["frog"], [], []]
    assert "snack" in map(respell, neighbours(pronunciations("snake")[0]))
