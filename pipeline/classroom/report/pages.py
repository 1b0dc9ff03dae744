"""Writing report.html and, with groups, a page for each."""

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
from orfkit.pipeline.corpus.sources import NAMES, Corpus
from orfkit.pipeline.reading.clock import NO_LIMIT, TimedReading
from orfkit.pipeline.reading.text.passage import parse_passage

HERE = Path(__file__).parent


def caveat(scorer: Scorer) -> str:
    return f"Scorer trained and calibrated on {scorer.trained_on}. For English only. A score is no diagnosis."


def in_order_of_need(scores: pd.DataFrame, scorer: Scorer) -> pd.DataFrame:
    """Sort by norm band, then by WCPM, then by score, the lowest first. Rows with no result come last.

    A row with no band takes its place by its own norms or, if it has none, by the class's commonest.
    """
    rank = pd.Series(0.0, scores.index).where(scores["wcpm"].notna())
    if (scores["norm_band"] != "").any():
        norms = [
            percentiles(grade, season)
            for grade, season in zip(scores["grade"], scores["season"], strict=True)
        ]
        usual = mode(cuts for cuts in norms if cuts)
        rank += [
            band_number(wcpm, cuts or usual)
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
    usable, script = set(cache.ids), (HERE / "report.js").read_text(encoding="utf-8")
    sounds = {row: f"audio/{row + 1}.mp3" for row, id in enumerate(scores["id"]) if id in usable}
    with ThreadPoolExecutor(cpu_count()) as pool:
        written = pool.map(
            lambda row: write_sound(Path(scores["file"][row]), corpus.segments[row], folder / sounds[row]),
            sounds,
        )
        sounds = {row: name for (row, name), done in zip(sounds.items(), written, strict=True) if done}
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

    def reading(row: int, cells: dict[Any, Any]) -> dict[str, Any]:
        id = cells["id"]
        name = next((cells[column] for column in NAMES if cells.get(column)), id)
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

    def page(file: str, title: str, own: pd.DataFrame, groups: list[dict[str, Any]]) -> None:
        rows = {} if groups else in_order_of_need(own, scorer).to_dict("index")
        environment.get_template("report.html").stream(
            **common,
            title=title,
            back=file != "report.html",
            overview=overview(own),
            hardest=hardest_words(words[words["id"].isin(own["id"])]),
            by=", ".join(by),
            groups=groups,
            readings=[reading(int(str(row)), cells) for row, cells in rows.items()],
        ).dump(str(folder / file), encoding="utf-8")

    groups: list[dict[str, Any]] = []
    for name, rows in (group_rows(corpus.table, by, corpus.table["id"]) if by else {}).items():
        groups.append({"name": name, "file": f"group-{len(groups) + 1}.html", **overview(scores.iloc[rows])})
        page(groups[-1]["file"], name, scores.iloc[rows], [])
    page("report.html", corpus.source.stem, scores, groups)
