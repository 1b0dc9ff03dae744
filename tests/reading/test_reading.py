"""Alignment, counting and measures on made-up recognitions, where every answer is known by hand."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from performances import READ, TEXT, errors, perform

from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.measures import NAMES
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.sample.readers import PASSAGES, printed
from orfkit.probes.features import PAPER_FEATURES


@pytest.fixture(params=["audio", "transcript", "words"])
def read(request):
    """The three ways of knowing what was said must agree."""

    def read(said, text=TEXT):
        contours, timed = perform(said)
        known = {
            "transcript": {"transcript": " ".join(word for word, *_ in timed)},
            "words": {"timed": timed},
        }
        return read_along(contours, 1e6, Annotation(text, **known.get(request.param, {})))

    return read


def test_a_clean_reading_by_hand(read):
    reading = read(READ.replace("day", "day 0.5").replace("very", "very 1"))
    seconds, values = 75 * 0.08 + 1.5, reading.measures
    assert errors(reading) == {} and reading.problem == ""
    np.testing.assert_allclose(reading.words["start"][[0, 1, 6]], [0.3, 0.54, 2.72], atol=0.03)
    expected = {
        "wcpm": 19 * 60 / seconds,
        "percent_correct": 100,
        "pauses": 2,
        "pause_longest": 1,
        "pause_mean": 0.75,
    }
    expected |= {"syllables_per_second": 22 / seconds, "articulation_rate": 22 / 6, "word_intensity_mean": 70}
    # Of 18 junctures, one is a required break and was made. One other was made, and one optional was not.
    expected |= {"break_true_negatives": 16, "break_false_positives": 1, "break_false_positive_rate": 1 / 17}
    expected |= {
        "break_precision": 0.5,
        "break_recall": 1,
        "break_accuracy": 17 / 18,
        "break_accuracy_lenient": 16 / 18,
    }
    expected |= {
        "expected_pause_share": 0.5 / seconds,
        "unexpected_pause_share": 1 / seconds,
        "pitch_mean": 12,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize(
    ("old", "new", "wrong", "counts"),
    [
        ("frog", "kitten", {"frog": "misread"}, {"misread": 1, "insertions": 0}),
        ("brother", "bottle", {"brother": "misread"}, {"words_correct": 18}),
        ("catch him", "catch dolly", {"him.": "misread"}, {"not_reached": 0}),
        ("the small", "our small", {"The": "misread"}, {"omitted": 0}),
        ("very ", "", {"very": "omitted"}, {"omitted": 1, "words_attempted": 19}),
        ("frog", "green frog", {}, {"insertions": 1, "percent_correct": 100}),
        ("sings", "sings 0.3 sings", {}, {"repetitions": 1, "insertions": 0}),
        ("he sings", "he sings 0.5 at night he sings", {}, {"repetitions": 4}),
        ("brother", "br 0.3 bro 0.3 brother", {}, {"insertions": 0, "percent_correct": 100}),
        (
            "sleeps",
            "sleds 0.5 sleeps",
            {"sleeps": "self-corrected"},
            {"self_corrections": 1, "words_correct": 19},
        ),
        ("sleeps", "sleds 3.5 sleeps", {"sleeps": "misread"}, {"self_corrections": 0}),
        ("loudly", "2.8 loudly", {}, {"hesitations": 0}),
        ("loudly", "3.3 loudly", {"loudly,": "misread"}, {"hesitations": 1}),
        (
            " to catch him",
            "",
            dict.fromkeys(["to", "catch", "him."], "not-reached"),
            {"percent_correct": 100},
        ),
        ("night", "knight", {}, {}),
        ("sings very", "sinned very 0.3 he sings very", {"sings": "self-corrected"}, {"self_corrections": 1}),
    ],
)
def test_the_counting_rules(read, old, new, wrong, counts):
    reading = read(READ.replace(old, new))
    assert errors(reading) == wrong
    assert {name: reading.measures[name] for name in counts} == counts


def test_a_skipped_line_is_a_run_of_omissions(read):
    reading = read(READ.replace("at night he sings very loudly ", ""))
    assert reading.words["status"].tolist() == ["correct"] * 6 + ["omitted"] * 6 + ["correct"] * 7


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("5", "5"),
        ("begin now 1", ""),
        ("please read the story to me 1.5", "1 thank you that was very good"),
        ("my pet frog 1", "5 um"),
        ("this story is about the small frog 3", "0.2 okay stop there thank you"),
        ("", "5 excellent 2 next"),
    ],
)
@pytest.mark.parametrize("words", [19, 12])
def test_silence_talk_and_the_title_round_the_reading_change_nothing(read, before, after, words):
    said, text = " ".join(READ.split()[:words]), f"My Pet Frog\n\n{TEXT}"
    plain, surrounded = read(said, text), read(f"{before} {said} {after}", text)
    assert errors(surrounded) == errors(plain)
    assert surrounded.measures["wcpm"] == pytest.approx(plain.measures["wcpm"], abs=0.5)


def test_numerals_point_back_to_the_print(read):
    said = "mister day paid five dollars on the third of may nineteen ninety nine for twenty one eggs"
    reading = read(said, "Mr. Day paid $5 on the 3rd of May, 1999, for 21 eggs.")
    assert errors(reading) == {} and len(reading.words["word"]) == 13
    assert errors(
        read(said.replace("twenty one", "sixty"), "Mr. Day paid $5 on the 3rd of May, 1999, for 21 eggs.")
    ) == {"21": "misread"}


def test_the_wrong_passage_is_flagged_and_not_scored(read):
    other = " ".join(printed("bread") + printed("boat")).lower().replace(".", " 0.5").replace(",", "")
    reading = read(f"once upon a time {other}", f"Once upon a time. {TEXT}")
    assert reading.problem.startswith("wrong passage")
    assert np.isnan(reading.measures["wcpm"]) and reading.measures["words_per_minute"] > 60


@pytest.mark.parametrize(
    ("said", "wcpm"),
    [
        (" ".join(f"{word} 2.7" if i % 2 else "umph 2.7" for i, word in enumerate(READ.split())), 10),
        ("the small frog " + "2.5 shlup 2.5 erg " * 8, 4),
        ("the small 30", 2),
        ("duh 2 muh 4 erg 6 guh", 0),
        ("20", 0),
        (
            "please begin reading whenever you are ready 10 just try the first word for me 10 we can stop there now",
            0,
        ),
        ("duh 2 buh 2 erg 2 guh 2 muh 2 shlup 2 " + READ[READ.index("at n") :], 43.5),
    ],
)
def test_the_weakest_readers_keep_their_wcpm(read, said, wcpm):
    reading = read(said)
    assert reading.problem == "" and reading.measures["wcpm"] == pytest.approx(wcpm, abs=1, rel=0.05)


def test_what_cannot_be_measured_is_missing(read):
    values = read(READ, text="").measures
    assert np.isnan([values[name] for name in ("wcpm", "misread", "break_accuracy", "pause_mean")]).all()
    assert values["pauses"] == 0 and values["words_per_minute"] == pytest.approx(190, abs=2)


def test_a_script_that_cannot_be_this_audios_is_named():
    contours, timed = perform("the frog")
    assert "transcript does not fit" in read_along(contours, 1, Annotation(TEXT, READ)).problem
    assert "not English" in read_along(contours, 1, Annotation("एक छोटा मेंढक")).problem
    assert "past the end" in read_along(contours, 0.1, Annotation(TEXT, timed=timed)).problem


@given(
    st.lists(st.sampled_from([*READ.split(), "0.3", "4", "um", "okay", "zebra"]), max_size=30), st.booleans()
)
def test_any_reading_gives_a_consistent_result(said, known):
    contours, timed = perform(" ".join(said))
    reading = read_along(contours, 1e6, Annotation(TEXT, timed=timed * known))
    times = np.c_[reading.spoken["start"], reading.spoken["end"]].ravel()
    assert (np.diff(times) >= -1e-9).all() and not np.isinf(list(reading.measures.values())).any()
    if not reading.problem:
        status = reading.words["status"]
        assert len(status) == 19 and (np.diff((status == "not-reached") * 1) >= 0).all()
        assert (np.isnan(reading.words["start"]) == np.isin(status, ["omitted", "not-reached"])).all()
        assert sum(reading.measures[n] for n in ("words_correct", "misread", "omitted", "not_reached")) == 19


def test_ten_minutes_align_within_a_gigabyte():
    words = [word for _ in range(10) for passage in PASSAGES for word in printed(passage)]
    contours, timed = perform(
        " ".join(word.strip(".,") for i, word in enumerate(words) if not 900 <= i < 912)
    )
    assert timed[-1][2] > 570
    tracemalloc.start()
    reading = read_along(contours, 1e6, Annotation(" ".join(words)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6e9
    assert np.flatnonzero(reading.words["status"] != "correct").tolist() == list(range(900, 912))


def test_the_docs_define_every_measure():
    page = (Path(__file__).parents[2] / "docs/measures.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in page] == []
    assert len(set(PAPER_FEATURES) & set(NAMES)) == 19
