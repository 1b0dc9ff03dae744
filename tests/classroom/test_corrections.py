"""A person's start, last word and marks, on made-up readings whose right counts are known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orfkit.pipeline.classroom.marking.corrections import MARKS, Corrections
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.marking.result import count_reading


def hearing(said, length, end):
    """`said` has the word that was read in each second from 1 s on. The first attempt at a word counts."""
    first = {index: second for second, index in reversed(list(enumerate(said, 1)))}
    starts = [first.get(index, float("nan")) for index in range(length)]
    missing = ["omitted" if index < max(said, default=0) else "not-reached" for index in range(length)]
    words = {
        "word": ["go"] * length,
        "status": ["correct" if index in first else missing[index] for index in range(length)],
        **{"start": starts, "end": [start + 1 for start in starts], "confidence": [0.99] * length},
        **{"said": ["go"] * length, "late": [False] * length, "told": [False] * length},
        **{"pause_after": [0] * length, "break_after": [""] * length},
    }
    spoken = {
        "said": ["go"] * len(said),
        "kind": ["word" if first[index] == second else "repetition" for second, index in enumerate(said, 1)],
        **{"index": list(said), "start": list(range(1, len(said) + 1)), "end": list(range(2, len(said) + 2))},
    }
    return Hearing(words=words, spoken=spoken, recording_end=end, sound_end=end, signal_to_noise=40)


@pytest.mark.parametrize(
    ("said", "length", "corrections", "correct", "seconds"),
    [
        ([*range(8), *range(30)], 30, Corrections(), 30, 38),
        ([*range(8), *range(30)], 30, Corrections(start=9), 30, 30),  # The teacher read the opening.
        (range(80), 100, Corrections(start=0), 59, 60),
        (range(80), 100, Corrections(last=19), 20, 60),  # A neighbour read on.
        (range(80), 100, Corrections(last=61), 62, 60),
        (range(20), 40, Corrections(last=39), 40, 40),  # The machine lost her halfway.
        ([], 100, Corrections(last=4), 5, 60),
        (range(38), 40, Corrections({38: "correct", 39: "correct"}), 40, 40),
        (range(2, 40), 40, Corrections({0: "correct", 1: "misread"}), 39, 40),
        (range(80), 100, Corrections({3: "misread", 70: "correct"}), 59, 60),
    ],
)
def test_counts_follow_the_person(said, length, corrections, correct, seconds):
    counts = count_reading(hearing(list(said), length, 85), 60, corrections).counts
    assert (counts["words_correct"], counts["seconds"]) == (correct, seconds)
    assert counts["wcpm"] == pytest.approx(60 * correct / seconds, abs=0.06)


@given(
    st.lists(st.integers(0, 29), max_size=70),
    st.dictionaries(st.integers(0, 29), st.sampled_from(MARKS), max_size=5),
    st.none() | st.floats(0, 71),
    st.none() | st.integers(0, 29),
    st.sampled_from([20, 60, float("inf")]),
)
def test_any_corrections_give_consistent_counts(said, marks, start, last, limit):
    result = count_reading(hearing(said, 30, 72), limit, Corrections(marks, start, last))
    counts, statuses = result.counts, result.timed.words["status"]
    assert (
        0 < result.timed.seconds <= limit + 1e-6
        and counts["wcpm_low"] <= counts["wcpm"] <= counts["wcpm_high"]
    )
    assert all(statuses[index] in (mark, "not-reached") for index, mark in marks.items())
    assert last is None or counts["words_attempted"] == last + 1
