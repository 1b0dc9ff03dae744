"""The tables of scores.csv and words.csv."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.heads import Scorer
from orfkit.heads.data.ratings import COUNT_COLUMNS, REMARK_COLUMNS, scored_columns
from orfkit.pipeline.classroom.norms import norm_band, percentiles
from orfkit.pipeline.classroom.screening import Finding, screen
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.reading.clock import TimedReading, time_cached_reading
from orfkit.pipeline.reading.measures import accuracy
from orfkit.pipeline.reading.uncertainty import wcpm_interval

NO_TEXT = "no text: this scorer learned with texts; give --text, or fill in `text`"
WORD_COLUMNS = "id index word status start end said confidence late told pause_after break_after".split()

log = logging.getLogger(__name__)


def score_column(target: str) -> str:
    """Return the column name of a target's score. A name that is already a column, such as `wcpm`, gets a prefix."""
    return f"predicted_{target}" if target in (*COUNT_COLUMNS, *REMARK_COLUMNS) else target


def time_readings(cache: FeatureCache, limit: float) -> dict[str, TimedReading]:
    """Return, by id, the reading within `limit` seconds of each recording that was compared with a passage."""
    readings = {id: time_cached_reading(cache, id, limit) for id in cache.ids}
    return {id: reading for id, reading in readings.items() if reading is not None}


def score_table(
    corpus: Corpus, cache: FeatureCache, scorer: Scorer, readings: Mapping[str, TimedReading]
) -> pd.DataFrame:
    """Return the table of scores.csv. Every row of the corpus is included, even if its audio is unusable."""
    ids = corpus.table["id"]
    texts = dict(zip(ids, corpus.column("text"), strict=True))
    findings = {id: Finding(cause, counted=False) for id, cause in cache.listing.skipped.items()}
    for id in cache.ids:
        lacks_text = scorer.needs_text and not texts[id]
        findings[id] = Finding(NO_TEXT) if lacks_text else screen(cache, id, readings.get(id))
    names = [score_column(target) + end for target in scorer.targets for end in ("", "_low", "_high")]
    predicted = scorer.predict(cache).to_numpy() if cache.ids else None
    scores = pd.DataFrame(predicted, cache.ids, names, dtype=float).reindex(ids)
    scores.loc[[bool(findings[id].problem) for id in ids]] = np.nan

    counted_readings = {id: reading for id, reading in readings.items() if findings[id].counted}
    clocked = clock_table(counted_readings, ids)
    intervals = [
        wcpm_interval(reading, cache.measures["signal_to_noise"][id])
        for id, reading in counted_readings.items()
    ]
    clocked = clocked.join(
        pd.DataFrame(intervals, list(counted_readings), ["wcpm_low", "wcpm_high"], dtype=float)
    )
    results = scores.round(2).join(clocked[list(COUNT_COLUMNS)].round(1))
    results = results.join(clocked["finished"]).reset_index(drop=True)
    with_norms = [id in counted_readings and readings[id].has_norms for id in ids]
    results["norm_band"] = _bands(corpus, results["wcpm"].where(np.array(with_norms)).tolist())
    results["listen"] = [findings[id].listen for id in ids]
    results["problem"] = [findings[id].problem for id in ids]
    return _manifest_columns(corpus, set(results.columns)).join(results)


def clock_table(readings: Mapping[str, TimedReading], ids: Sequence[str]) -> pd.DataFrame:
    """Return the accuracy measures, `seconds` and `finished`, indexed by `ids`. A row with no reading is blank."""
    rows = [reading.counts | {"seconds": reading.seconds} for reading in readings.values()]
    table = pd.DataFrame(rows, list(readings), [*accuracy.NAMES, "seconds"], dtype=float)
    table["finished"] = pd.array([reading.finished for reading in readings.values()], "boolean")
    return table.reindex(list(ids))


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


def _bands(corpus: Corpus, wcpm: list[float]) -> list[str]:
    """Return each row's norm band, and warn about any grade and season that has no norms."""
    classes = list(zip(corpus.column("grade"), corpus.column("season"), strict=True))
    if unknown := [pair for pair in classes if any(pair) and not percentiles(*pair)]:
        log.warning(
            "No norm band for %s, such as grade '%s' in season '%s'. The norms need a grade from 1 to 6, and fall "
            "(from grade 2), winter or spring: give --grade and --season, or columns of those names.",
            counted(len(unknown), "recording"),
            *unknown[0],
        )
    return [norm_band(value, *pair) for value, pair in zip(wcpm, classes, strict=True)]
