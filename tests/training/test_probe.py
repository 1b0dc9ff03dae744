import numpy as np
import pandas as pd
import pytest
from corpora import edit_rows

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.probes.correlation import chance_level, correlation_probe


def test_the_dimension_and_its_sign_come_from_the_training_part():
    feature = np.array([1.0, 2, 3, 4, 1, 2, 3])
    embedding = np.array([[-1.0, -2, -3, -4, 1, 3, 2], [1, 2, 4, 3, 1, 2, 3], [5] * 7]).T
    # Dimension 0 is best on the first four, and falls as the feature rises. On the rest it correlates 0.5.
    assert correlation_probe(embedding, feature[:, None], np.arange(4), np.arange(4, 7)) == pytest.approx(
        [-0.5]
    )


def test_missing_values_are_left_out_and_a_constant_has_no_result():
    embedding = np.random.default_rng(0).normal(size=(200, 50))
    features = np.c_[embedding[:, 7], np.ones(200), np.full(200, np.nan)]
    features[::3, 0] = np.nan
    train, test = np.arange(100), np.arange(100, 200)
    np.testing.assert_allclose(correlation_probe(embedding, features, train, test), [1, np.nan, np.nan])
    assert chance_level(embedding, embedding[:, 7], train, test, 0) == pytest.approx(1.96 / 10, abs=0.05)


def test_the_probe_writes_the_papers_table_from_separate_speakers(sample_cache):
    result, dataset = pipeline.probe(cache=sample_cache), RatedDataset.of(FeatureCache(sample_cache))
    train, test = result.probing.train, result.probing.test
    assert not set(dataset.speakers[train]) & set(dataset.speakers[test])
    assert len(test) / 48 == pytest.approx(0.3, abs=0.06)
    table = pd.read_csv(result.path / "probe.csv")
    assert len(table) == 19
    assert (
        list(table) == ["feature", "p_c", "p_b", "ratio"] and table["ratio"].dropna().is_monotonic_decreasing
    )
    np.testing.assert_allclose(table["ratio"], table["p_b"] / table["p_c"], rtol=1e-4)
    assert (table["p_c"] > pd.read_csv(result.path / "control.csv")["chance_c"]).mean() > 0.5
    assert pd.read_csv(result.path / "layers.csv").shape == (len(table), 1 + 13)
    assert (result.path / "probe.png").exists() and (result.path / "layers.png").exists()


def test_any_cached_measure_can_be_probed(sample_cache):
    names = ["pause_share", "loudnessPeaksPerSec"]
    assert set(pipeline.probe(cache=sample_cache, features=",".join(names)).probing.table["feature"]) == set(
        names
    )
    with pytest.raises(OrfkitError, match="nearest names are wcpm"):
        pipeline.probe(cache=sample_cache, features="wcmp")


def test_the_probe_leaves_a_test_split_alone(rated):
    edit_rows(rated, lambda i, row: {"split": "test" if i < 8 else "train"})
    probing = pipeline.probe().probing
    assert sorted([*probing.train, *probing.test]) == list(range(8, 48))
