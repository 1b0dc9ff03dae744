"""The tables of scores.csv and words.csv."""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd

from orfkit.heads.data.ratings import COUNT_COLUMNS, scored_columns
from orfkit.pipeline.classroom.benchmarks import Benchmarks
from orfkit.pipeline.classroom.marking.hearing import score_column
from orfkit.pipeline.classroom.marking.result import Result
from orfkit.pipeline.classroom.norms import norm_band, percentiles
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.reading.clock import TimedReading
from orfkit.pipeline.reading.counting import MINUTE

WORD_COLUMNS = "id index word status start end said confidence late told pause_after break_after".split()

log = logging.getLogger(__name__)


def score_table(
    corpus: Corpus, results: Sequence[Result], targets: Sequence[str], benchmarks: Benchmarks
) -> pd.DataFrame:
    """Return the table of scores.csv, given a result for each row of the corpus."""
    score_columns = [score_column(target) + end for target in targets for end in ("", "_low", "_high")]
    numbers = [
        result.counts
        | {
            name + end: value
            for name, score in result.scores.items()
            for end, value in zip(("", "_low", "_high"), score[:3], strict=True)
        }
        for result in results
    ]
    table = pd.DataFrame(numbers, columns=[*score_columns, *COUNT_COLUMNS], dtype=float)
    table["finished"] = pd.array(
        [result.timed.finished if result.timed else None for result in results], "boolean"
    )
    classes = list(zip(corpus.column("grade"), corpus.column("season"), strict=True))
    bands, categories = [], []
    for result, (grade, season) in zip(results, classes, strict=True):
        timed = result.timed
        bands.append(norm_band(result.counts["wcpm"], grade, season) if timed and timed.has_norms else "")
        categories.append(result.category(benchmarks, grade, season))
    table["norm_band"] = bands
    if benchmarks.own:
        table["category"] = categories
    table["listen"] = [result.listen for result in results]
    table["problem"] = [result.problem for result in results]
    _warn_of_unknown_classes(classes, benchmarks)
    return _manifest_columns(corpus, set(table.columns)).join(table)


def word_table(readings: Mapping[str, TimedReading]) -> pd.DataFrame:
    """Return the table of words.csv, with a row for each passage word of each reading."""
    if not readings:
        return pd.DataFrame(columns=WORD_COLUMNS)
    return pd.concat(
        {id: reading.words for id, reading in readings.items()}, names=["id", "index"]
    ).reset_index()


def _manifest_columns(corpus: Corpus, taken: set[str]) -> pd.DataFrame:
    """Return the manifest's columns without any earlier scores. A name that is in `taken` gets the suffix "_given".

    Paths are made absolute, so that the table works as a manifest wherever it is saved.
    """
    earlier_scores = scored_columns(corpus.table)
    columns: dict[str, list[str]] = {}
    for name, cells in corpus.table.items():
        if name in earlier_scores:
            continue
        if name in ("file", "words"):
            cells = [cell and str(corpus.path(cell)) for cell in cells]
        renamed = name
        while renamed in taken or (renamed != name and renamed in corpus.table):
            renamed += "_given"
        columns[renamed] = cells
    return pd.DataFrame(columns)


def _warn_of_unknown_classes(classes: Sequence[tuple[str, str]], benchmarks: Benchmarks) -> None:
    if benchmarks.own:
        unknown = [pair for pair in classes if not benchmarks.find(*pair, MINUTE)]
        lacking, need = "category", "Your benchmarks have no cut-offs for them"
    else:
        unknown = [pair for pair in classes if any(pair) and not percentiles(*pair)]
        lacking, need = (
            "norm band",
            "The norms need a grade from 1 to 6, and fall (from grade 2), winter or spring",
        )
    if unknown:
        log.warning(
            "No %s for %s, such as grade '%s' in season '%s'. %s: give --grade and --season, or such columns.",
            lacking,
            counted(len(unknown), "recording"),
            *unknown[0],
            need,
        )
