"""Each rule of the clock, on both sides of its edge."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from performances import perform

from orfkit.cache import OrfkitError
from orfkit.pipeline.reading.annotation import Annotation
from orfkit.pipeline.reading.clock import NO_LIMIT, parse_limit, time_reading
from orfkit.pipeline.reading.read_along import read_along
from orfkit.pipeline.sample.readers import PASSAGES, printed

WORDS = [word for passage in PASSAGES for word in printed(passage)][:100]
BEGINS = 7.0


def clock(indices, pace=0.5, after=0.3, limit=60, wrong=()):
    """Time a reading of these words, one each `pace` seconds, in a recording that goes on `after` it."""
    said = ["zebra" if step in wrong else WORDS[index] for step, index in enumerate(indices)]
    timed = tuple((word, BEGINS + step * pace, BEGINS + (step + 1) * pace) for step, word in enumerate(said))
    end = BEGINS + len(said) * pace + after
    reading = read_along(perform("1")[0], end, Annotation(" ".join(WORDS), timed=timed))
    return time_reading(pd.DataFrame(reading.words), pd.DataFrame(reading.spoken), end, limit)


def outcome(reading):
    """WCPM, the seconds that counted, whether it is finished and has norms, and the first two words of each flag."""
    flags = [" ".join(reason.split()[:2]) for reason in reading.listen]
    return (
        round(reading.counts["wcpm"], 1),
        round(reading.seconds, 1),
        reading.finished,
        reading.has_norms,
        flags,
    )


def test_reaching_the_last_tenth_finishes_the_passage():
    finished = clock(range(91), after=30)
    assert outcome(finished) == (120, 45.5, True, True, [])
    assert (finished.counts["omitted"], finished.counts["not_reached"]) == (9, 0)
    unfinished = clock(range(90), after=30)
    assert outcome(unfinished) == (90, 60, False, True, ["stopped after"])
    assert (unfinished.counts["omitted"], unfinished.counts["not_reached"]) == (0, 10)


def test_time_runs_out():
    assert outcome(clock(range(100), pace=0.6)) == (100, 60, True, True, [])
    late = clock(range(100), pace=0.61)
    assert outcome(late) == (98, 60, False, True, [])
    assert late.words["status"].tolist() == ["correct"] * 98 + ["not-reached"] * 2


def test_a_long_reading_is_not_averaged_whole():
    reading = clock(range(100), pace=0.95, wrong=range(70, 100, 3))
    assert outcome(reading) == (63, 60, False, True, []) and reading.counts["percent_correct"] == 100


def test_a_recording_that_ends_in_the_limits_last_tenth_is_scaled_and_an_earlier_one_is_cut_short():
    assert outcome(clock(range(54), pace=1, after=0.1)) == (59.9, 54.1, False, True, [])
    assert outcome(clock(range(53), pace=1, after=0.9)) == (59, 53.9, False, False, ["cut short:"])


def test_stopping_within_ten_words_takes_the_whole_limit():
    assert outcome(clock(range(10))) == (10, 60, False, True, ["read very"])
    assert outcome(clock(range(11), after=0.5)) == (110, 6, False, False, ["cut short:"])
    assert outcome(clock([])) == (0, 60, False, True, ["read very"])


def test_five_seconds_without_reading_take_the_whole_limit():
    stopped = clock(range(11), after=5.1)
    assert outcome(stopped) == (11, 60, False, True, ["stopped after"])
    assert stopped.listen == ("stopped after word 11 of 100 (“wind”)",)
    assert outcome(clock(range(11), after=4.9)) == (63.5, 10.4, False, False, ["cut short:"])


def test_silence_after_the_limit_is_no_early_stop():
    assert outcome(clock(range(56), pace=1, after=30)) == (56, 60, False, True, [])
    assert outcome(clock(range(54), pace=1, after=30)) == (54, 60, False, True, ["stopped after"])


def test_only_a_child_who_barely_read_goes_without_a_rating():
    assert clock(range(13), after=50).barely_read and clock(range(8), pace=2.9).barely_read
    assert not clock(range(70), after=20).barely_read and not clock(range(100)).barely_read


def test_another_limit_is_scaled_to_a_minute_and_has_no_norms():
    assert outcome(clock(range(100), limit=30)) == (120, 30, False, False, [])
    assert outcome(clock(range(11), after=40, limit=30)) == (22, 30, False, False, ["stopped after"])
    assert outcome(clock(range(100), pace=0.95, limit=120)) == (63.2, 95, True, False, [])


def test_with_no_limit_the_time_runs_to_the_last_word_and_an_unfinished_passage_is_flagged():
    assert outcome(clock(range(100), pace=0.95, limit=NO_LIMIT)) == (63.2, 95, True, False, [])
    assert outcome(clock(range(11), after=50, limit=NO_LIMIT)) == (120, 5.5, False, False, ["stopped after"])
    assert outcome(clock(range(40), limit=NO_LIMIT)) == (120, 20, False, False, ["cut short:"])


def test_the_clock_runs_on_through_a_new_start_but_a_repetition_is_none():
    assert outcome(clock([*range(10), *range(100)])) == (109.1, 55, True, True, ["started again"])
    assert outcome(clock([*range(4), *range(100)])) == (115.4, 52, True, True, [])


@pytest.mark.parametrize("limit", [60, NO_LIMIT])
def test_a_second_reading_is_not_timed_and_puts_nothing_right(limit):
    first = [index for index in range(100) if index != 90]
    once = clock(first, pace=0.25, wrong=[80], limit=limit)
    twice = clock([*first, *range(100)], pace=0.25, wrong=[80], limit=limit)
    assert twice.counts == once.counts and outcome(twice) == outcome(once)
    assert (once.counts["words_correct"], once.counts["misread"], once.seconds) == (98, 1, 24.75)


@given(
    st.lists(st.integers(-8, 8), max_size=40), st.floats(0.1, 4), st.floats(0, 70), st.sampled_from([5, 60])
)
def test_any_reading_is_counted_within_its_limit(steps, pace, after, limit):
    indices = pd.Series([0, *steps]).add(1).cumsum().clip(0, 99)
    reading = clock(indices, pace, after, limit)
    counts = reading.counts
    assert 0 < reading.seconds <= limit + 1e-6
    assert counts["words_attempted"] + counts["not_reached"] == 100
    assert (reading.words["start"].isna() == reading.words["status"].isin(["omitted", "not-reached"])).all()


@pytest.mark.parametrize("seconds", ["0", "-5", "soon", "nan", "inf"])
def test_a_bad_limit_is_named(seconds):
    with pytest.raises(OrfkitError, match=f"--seconds {seconds}: "):
        parse_limit(seconds)
