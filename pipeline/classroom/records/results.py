"""Storing each reading's counts after any change, so that a page of a whole programme has only to read them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

import pandas as pd

from orfkit.heads.data.ratings import as_number, rater_columns
from orfkit.pipeline.classroom.marking.result import count_reading
from orfkit.pipeline.classroom.records.database import Records, as_json
from orfkit.pipeline.classroom.records.readings import Reading, load_reading
from orfkit.pipeline.reading import counting

COUNTS = (
    "wcpm",
    "wcpm_low",
    "wcpm_high",
    "percent_correct",
    "words_attempted",
    "words_correct",
    "seconds",
    "time_remaining",
)
# A word is worth hearing if the judge's probability that it is right lies between these.
DOUBTFUL = (0.25, 0.75)
# The sources of a person's figure.
GIVEN, REVIEWED, RATED = "given with the recordings", "corrected or checked here", "rated here"
PERSONS_WCPM = re.compile(r"(teacher|assessor|examiner|human|manual|person)_wcpm")
NOT_A_COUNT = re.compile(r"wcpm_(goal|target|benchmark|norm|expected|previous|last|growth|gain|percentile)")


def recount(records: Records, id: int) -> Reading:
    """Count a reading again, store the result and return the reading. Call this in the transaction that changed it."""
    reading = load_reading(records, id)
    result, timed = reading.result, reading.result.timed
    unmatched = reading.given["unmatched"] if reading.pupil == reading.given["pupil"] else ""
    listen = "; ".join(filter(None, [unmatched, result.listen]))
    is_open = reading.hearing is not None and not (reading.checked or reading.excluded)
    earlier_round = records.value("SELECT round FROM results WHERE reading = ?", id)
    for table in ("results", "result_words", "comparisons"):
        records.run(f"DELETE FROM {table} WHERE reading = ?", id)
    records.insert(
        "results",
        reading=id,
        pupil=reading.pupil,
        passage=reading.passage,
        round=reading.round,
        date=reading.date,
        grade=reading.details.get("grade", ""),
        season=reading.details.get("season", ""),
        time_limit=reading.limit,
        excluded=reading.excluded,
        waiting=reading.hearing is None,
        **{name: result.counts.get(name) for name in COUNTS},
        stopped=bool(timed and timed.stopped),
        cut_short=bool(timed and timed.cut_short),
        score=next((score.value for score in result.scores.values()), None),
        flagged=is_open and bool(listen or (result.problem and not timed)),
        doubtful_words=len(doubtful_words(reading)) if is_open else 0,
        details=as_json(reading.details),
        listen=listen,
        problem=result.problem,
        scores=as_json(result.scores),
    )
    if earlier_round not in (None, reading.round) and not records.value(
        "SELECT 1 FROM results WHERE round = ? LIMIT 1", earlier_round
    ):
        # The round has only been renamed, so its roster follows.
        records.run(
            "UPDATE OR REPLACE enrolments SET round = ? WHERE round = ?", reading.round, earlier_round
        )
    if timed:
        reached, missed = _reached_and_missed(timed.words)
        records.insert("result_words", reading=id, reached=as_json(reached), missed=as_json(missed))
    if not reading.excluded:
        for comparison in _comparisons(records, reading):
            records.run("INSERT INTO comparisons VALUES (?, ?, ?, ?, ?, ?, ?)", id, *comparison)
    return reading


def doubtful_words(reading: Reading) -> list[int]:
    """Return the indices of the words that the judge was unsure of, and that no person has marked."""
    if reading.result.timed is None:
        return []
    words = reading.result.timed.words
    columns = zip(words["confidence"].tolist(), words["late"].tolist(), words["told"].tolist(), strict=True)
    return [
        index
        for index, (confidence, late, told) in enumerate(columns)
        if DOUBTFUL[0] < confidence < DOUBTFUL[1] and not (late or told)
    ]


def _reached_and_missed(words: pd.DataFrame) -> tuple[list[str], list[str]]:
    """A word such as "the" occurs many times, so it is missed only if it is wrong at least half the time."""
    wrong = defaultdict(list)
    for word, status in zip(words["word"].tolist(), words["status"].tolist(), strict=True):
        if status not in counting.UNCOUNTED:
            wrong[re.sub(r"^\W+|\W+$", "", word.lower())].append(status not in counting.READ_RIGHT)
    return list(wrong), [word for word, each in wrong.items() if 2 * sum(each) >= len(each)]


def _comparisons(records: Records, reading: Reading) -> Iterator[tuple[str, str, float, float, float, float]]:
    """Yield the rows of the table `comparisons`. The machine's figure is always the one before any correction."""
    if reading.hearing is None:
        return
    corrections = reading.corrections
    is_corrected = bool(corrections.marks) or corrections.start is not None or corrections.last is not None
    machine = count_reading(reading.hearing, reading.limit) if is_corrected else reading.result
    table = {name: [cell] for name, cell in reading.details.items()}

    def numbers(columns: list[str]) -> list[float]:
        return [number for name in columns if (number := as_number(table[name][0])) is not None]

    if machine.timed:
        columns = [name for name in rater_columns(table, "wcpm") if not NOT_A_COUNT.match(name)]
        if given := numbers([*columns, *filter(PERSONS_WCPM.fullmatch, table)]):
            yield "wcpm", GIVEN, machine.counts["wcpm"], mean(given), 0, 0
        if is_corrected or reading.checked:
            yield "wcpm", REVIEWED, machine.counts["wcpm"], reading.result.counts["wcpm"], 0, 0
    for column, score in machine.scores.items():
        target = column.removeprefix("predicted_")
        low, high = (0, 0) if score.levels else score.scale
        if given := numbers(rater_columns(table, target)):
            yield column, GIVEN, score.value, mean(given), low, high
        if rated := records.column(
            "SELECT value FROM ratings WHERE reading = ? AND scale = ?", reading.id, target
        ):
            yield column, RATED, score.value, mean(rated), low, high
