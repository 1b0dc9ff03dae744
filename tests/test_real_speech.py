"""On real recordings, which are not in the repository. Each test is skipped unless its variable is set.

ORFKIT_SPEECHOCEAN: a folder with speechocean762's training split as ratings.csv and words.csv.
ORFKIT_AWKWARD: a folder with one recording saved many ways in same/, unusable files in unusable/, examiners'
sheets in sheets/, and staged readings in scenes/.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import read_rows, write_rows

from benchmarks.real_errors import held_out_sentences, marked_wrong, write_manifest
from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.paths import SAMPLE


def folder(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="module")
def subset(tmp_path_factory, base_model):
    """Four sentences of each of the 125 speakers."""
    corpus, work = folder("ORFKIT_SPEECHOCEAN"), tmp_path_factory.mktemp("speechocean")
    rows = [row | {"file": corpus / row["file"]} for row in read_rows(corpus / "ratings.csv")[::5]]
    manifest = write_rows(work / "ratings.csv", rows)
    pipeline.extract(manifest, cache=work / "cache", model=base_model.folder, frames="none")
    return work / "cache"


def test_the_default_head_agrees_with_the_experts(subset):
    result = pipeline.train(cache=subset, target="fluency").evaluation
    assert len(result.predictions) == 500
    assert result.test["ccc"] > 0.8 and result.test["pearson"] > 0.8


def test_shuffled_ratings_cannot_be_predicted(subset):
    table = FeatureCache(subset).table
    shuffled = np.random.default_rng(0).permutation(table["fluency_1"])
    write_rows("shuffled.csv", [{"id": id, "luck": x} for id, x in zip(table.index, shuffled, strict=True)])
    assert abs(pipeline.train(cache=subset, ratings="shuffled.csv").evaluation.test["pearson"]) < 0.12


def test_awkward_files_score_like_the_clean_one_or_are_named(subset, base_model):
    for kind in ("same", "unusable"):
        shutil.copytree(folder("ORFKIT_AWKWARD") / kind, Path("awkward", kind))
    skipped = pipeline.extract("awkward", model=base_model.folder).contents.skipped
    causes = {"empty", "not audio", "cut off", "too short", "silent", "invalid samples"}
    assert {cause for cause in causes for text in skipped.values() if text.startswith(cause)} == causes
    cache = FeatureCache()
    assert len(cache) == 11 and all(id.startswith("same/") for id in cache.ids)
    clean = cache.ids.index("same/clean")
    pitch = np.array([np.nanmedian(cache.contour(id, "pitch")["hz"]) for id in cache.ids])
    scores = pipeline.train(cache=subset, target="fluency").scorer.predict(cache)["fluency"].to_numpy()
    np.testing.assert_allclose(cache.times["duration"], cache.times["duration"].iloc[clean], atol=0.1)
    np.testing.assert_allclose(pitch, pitch[clean], rtol=0.02)
    np.testing.assert_allclose(scores, scores[clean], atol=0.3)


def test_the_examiners_sheets_score_as_the_plain_text_does(listener):
    (row,) = (row for row in read_rows(SAMPLE) if row["id"] == "reader10-kite")
    sheets = [path.read_text(encoding="utf-8") for path in (folder("ORFKIT_AWKWARD") / "sheets").iterdir()]
    rows = [
        {"id": i, "file": SAMPLE.parent / row["file"], "text": t}
        for i, t in enumerate([row["text"], *sheets])
    ]
    table = pipeline.score(write_rows("sheets.csv", rows)).table
    assert len(table) > 6 and len(table.drop(columns=["id", "text"]).drop_duplicates()) == 1


def test_each_staged_scene_gets_the_wcpm_that_a_person_would_give(listener):
    table = pipeline.score(folder("ORFKIT_AWKWARD") / "scenes/scenes.csv").table.set_index("id")
    np.testing.assert_allclose(table["wcpm"], table["true_wcpm"].astype(float), atol=2, rtol=0.03)
    assert table["wcpm"][["stalls", "reads-it-twice"]].tolist() == [13, pytest.approx(157, abs=3)]
    assert "second voice" in table["listen"]["stalls-while-a-neighbour-reads-on"]


def test_the_listener_its_judge_and_the_bundled_scorer_are_no_worse_on_real_speech(listener):
    """The listener and its judge never heard these speakers. Each limit is a little below what was measured."""
    corpus = folder("ORFKIT_SPEECHOCEAN")
    sentences = held_out_sentences(corpus)[::3]
    table = pipeline.score(write_manifest(sentences, Path("m.csv")), cache="cache").table.set_index("id")
    caught, false_alarms = marked_wrong(sentences, FeatureCache("cache"))
    assert caught.mean() > 0.64 and false_alarms.mean() < 0.025
    ratings = pd.read_csv(corpus / "ratings.csv", dtype={"id": str}, index_col="id").filter(like="fluency_")
    assert table["fluency"].corr(ratings.mean(axis=1)) > 0.93
