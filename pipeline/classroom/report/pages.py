"""Writing report.html and, if the recordings are grouped, a page for each group."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from joblib import cpu_count

from orfkit.cache import FeatureCache
from orfkit.heads import Scorer
from orfkit.pipeline.classroom.norms import BANDS, band_number, percentiles
from orfkit.pipeline.classroom.report.marks import HEIGHT, POINTS, mark
from orfkit.pipeline.classroom.report.sound import write_sound
from orfkit.pipeline.classroom.report.summary import hardest_words, overview
from orfkit.pipeline.classroom.score_table import score_column
from orfkit.pipeline.corpus.groups import group_rows
from orfkit.pipeline.corpus.sources import READER_NAME_COLUMNS, Corpus
from orfkit.pipeline.reading.clock import NO_LIMIT, TimedReading
from orfkit.pipeline.reading.text.passage import parse_passage

HERE = Path(__file__).parent


def caveat(scorer: Scorer) -> str:
    """Return the notice of what the scorer was trained on and what its limits are."""
    return f"Scorer trained and calibrated on {scorer.trained_on}. For English only. A score is no diagnosis."


def in_order_of_need(scores: pd.DataFrame, scorer: Scorer) -> pd.DataFrame:
    """Return the rows sorted by norm band, then WCPM, then score, lowest first. Rows with no result come last.

    A row with no band is ranked by the norms of its own grade and season or, if it has none, by the class's most
    common norms.
    """
    rank = pd.Series(0.0, scores.index).where(scores["wcpm"].notna())
    if (scores["norm_band"] != "").any():
        norms = [
            percentiles(grade, season)
            for grade, season in zip(scores["grade"], scores["season"], strict=True)
        ]
        commonest_norms = mode(cuts for cuts in norms if cuts)
        rank += [
            band_number(wcpm, cuts or commonest_norms)
            for wcpm, cuts in zip(scores["wcpm"].fillna(0), norms, strict=True)
        ]
    keys = pd.DataFrame(
        {"band": rank, "wcpm": scores["wcpm"], "score": scores[score_column(next(iter(scorer.targets)))]}
    )
    return scores.loc[keys.sort_values(["band", "wcpm", "score"], kind="stable").index]


def write_report(
    folder: Path,
    corpus: Corpus,
    cache: FeatureCache,
    scores: pd.DataFrame,
    words: pd.DataFrame,
    readings: Mapping[str, TimedReading],
    scorer: Scorer,
    by: Sequence[str],
    limit: float,
) -> None:
    """Write report.html and the audio that it plays into `folder`.

    `scores` and `words` are the tables of scores.csv and words.csv, and `limit` is the time limit in seconds. If
    `by` names columns, each group gets a page of its own and report.html lists the groups.
    """
    usable = set(cache.ids)
    script = (HERE / "report.js").read_text(encoding="utf-8")
    sounds = _write_sounds(folder, corpus, scores, usable)
    environment = Environment(
        loader=FileSystemLoader(HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["known"] = pd.notna
    common = {
        "caveat": caveat(scorer),
        "model": f"{Path(scorer.model.name).name}; {scorer.head.describe()}",
        "targets": {score_column(name): target for name, target in scorer.targets.items()},
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "view": f"0 0 {POINTS - 1} {HEIGHT}",
        "bands": BANDS,
        "limit": None if limit == NO_LIMIT else limit,
    }

    def reading_context(row: int, cells: dict[Any, Any]) -> dict[str, Any]:
        id = cells["id"]
        name = next((cells[column] for column in READER_NAME_COLUMNS if cells.get(column)), id)
        passage = parse_passage(cells["text"] if id in readings else "")
        marked = mark(cache, id, readings.get(id), passage) if id in usable else []
        return {
            "cells": cells,
            "number": row + 1,
            "name": name,
            "sound": sounds.get(row),
            "heading": passage.heading,
            "words": marked,
            "origin": corpus.segments[row][0],
        }

    def write_page(file: str, title: str, page_scores: pd.DataFrame, groups: list[dict[str, Any]]) -> None:
        rows = {} if groups else in_order_of_need(page_scores, scorer).to_dict("index")
        environment.get_template("report.html").stream(
            **common,
            title=title,
            back=file != "report.html",
            overview=overview(page_scores),
            hardest=hardest_words(words[words["id"].isin(page_scores["id"])]),
            by=", ".join(by),
            groups=groups,
            readings=[reading_context(int(str(row)), cells) for row, cells in rows.items()],
        ).dump(str(folder / file), encoding="utf-8")

    groups: list[dict[str, Any]] = []
    for name, rows in (group_rows(corpus.table, by, corpus.table["id"]) if by else {}).items():
        groups.append({"name": name, "file": f"group-{len(groups) + 1}.html", **overview(scores.iloc[rows])})
        write_page(groups[-1]["file"], name, scores.iloc[rows], [])
    write_page("report.html", corpus.source.stem, scores, groups)


def _write_sounds(folder: Path, corpus: Corpus, scores: pd.DataFrame, usable: set[str]) -> dict[int, str]:
    """Write an MP3 of each usable recording that still exists, and return the relative paths by row number."""
    sounds = {row: f"audio/{row + 1}.mp3" for row, id in enumerate(scores["id"]) if id in usable}
    with ThreadPoolExecutor(cpu_count()) as pool:
        written = pool.map(
            lambda row: write_sound(Path(scores["file"][row]), corpus.segments[row], folder / sounds[row]),
            sounds,
        )
        return {row: name for (row, name), done in zip(sounds.items(), written, strict=True) if done}
