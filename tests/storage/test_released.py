"""Caches and scorers that a release stored open, whole, in every later version. `released/make.py` made them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import edit_rows, write_corpus

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.heads import Scorer

RELEASE = Path(__file__).parents[1] / "released" / "0.1.0"
SCORERS = sorted(path.name for path in (RELEASE / "scorers").iterdir())


@pytest.fixture
def cache():
    return FeatureCache(shutil.copytree(RELEASE / "cache", "work/cache"))


def predicted(scorer):
    return pd.read_csv(RELEASE / "scorers" / scorer / "predicted.csv", dtype={"id": str}, index_col="id")


def test_the_cache_opens_whole(cache):
    id, stored = cache.ids[1], np.load(RELEASE / "contents.npz")
    contents = {
        "pooled": cache.pooled(2),
        "pooled_sd": cache.pooled_sd(1),
        "functionals": cache.functionals,
        "measures": cache.measures,
        "frames": cache.frames(id, 2),
        "word_vectors": cache.word_vectors(id, 2),
        "word_starts": cache.words(id)["start"],
        "pitch": cache.contour(id, "pitch").values,
        "copy": cache.descriptors(id, 1).values,
    }
    assert set(contents) == set(stored) and "all intact" in str(pipeline.info(verify=True))
    for name, values in contents.items():
        np.testing.assert_array_equal(values, stored[name])


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_scorer_predicts_what_it_did(cache, scorer):
    scores = Scorer.load(RELEASE / "scorers" / scorer).predict(cache)
    np.testing.assert_allclose(scores, predicted(scorer).loc[scores.index], atol=1e-4)


def test_the_commands_work_on_the_cache_and_it_can_be_added_to(cache, tmp_path):
    assert len(pipeline.train().evaluation.predictions) == 4 and len(pipeline.export().measures) == 16
    manifest = edit_rows(write_corpus(tmp_path / "new", seconds=2), lambda i, row: {"speaker": "new"})
    assert pipeline.extract(manifest, model=RELEASE / "model").extracted == 4
    assert list(pipeline.erase(speaker="s01").erased.values()) == [["0002", "0003"]]
    assert pipeline.info(verify=True)


def test_a_scorer_takes_audio_that_is_extracted_now(tmp_path):
    manifest = write_corpus(tmp_path, speakers=8, each=2, seconds=0.8)
    pipeline.extract(manifest, model=RELEASE / "model", egemaps=False)
    scores = Scorer.load(RELEASE / "scorers/vanilla").predict(FeatureCache())
    np.testing.assert_allclose(scores["fluency"], predicted("vanilla")["fluency"], atol=0.1)
