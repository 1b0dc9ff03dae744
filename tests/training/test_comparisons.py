"""Is it better, how many ratings are needed, and does it transfer?"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import edit_rows, orfkit, read_rows, write_corpus, write_rows
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import evaluate
from orfkit.heads.data.levels import Levels
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.evaluation import metrics
from orfkit.heads.evaluation.comparison import differences
from orfkit.heads.evaluation.rater_agreement import ceiling
from orfkit.pipeline.extraction.current_cache import open_current


def simulated_runs(random, speakers, second_error=1.0):
    """Two runs whose errors are partly shared, and partly each speaker's own."""
    speaker = np.repeat(np.arange(speakers), 10)

    def noise():
        return random.normal(size=speakers)[speaker] + random.normal(size=len(speaker))

    target, shared = 2 * noise(), noise()
    return [
        pd.DataFrame(
            {"speaker": speaker, "target": target, "prediction": target + 0.5 * shared + scale * noise()}
        )
        for scale in (1, second_error)
    ]


@pytest.mark.parametrize("speakers", [12, 60])
def test_runs_of_equal_quality_differ_about_one_time_in_twenty(speakers, monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 200)
    random = np.random.default_rng(0)
    found = [
        differences(*simulated_runs(random, speakers), ordinal=False)["ccc"].is_clear for _ in range(600)
    ]
    assert 0.02 <= np.mean(found) <= 0.075
    assert differences(*simulated_runs(random, speakers, 2), ordinal=False)["ccc"].high < 0


def test_compare_reads_runs_of_train_and_of_evaluate(rated):
    cache, run = FeatureCache(), pipeline.train(head="fusion", out="fusion")
    noise = np.random.default_rng(0).normal(size=(len(cache), 3))
    own = evaluate(Ridge(), noise, cache, out="noise")
    result = orfkit("compare", "fusion", "noise", "./fusion", "--out", "out")
    assert "noise (2) is worse than" in result.stdout and "fusion (3) cannot be told from" in result.stdout
    assert float(read_rows("out/comparison.csv")[0]["difference"]) == pytest.approx(
        own.test["ccc"] - run.evaluation.test["ccc"], abs=1e-4
    )
    assert (
        Path("out/comparison.png").exists()
        and pipeline.compare([own, run]).table["verdict"][0] == "is better than"
    )

    levels = evaluate(DummyClassifier(), noise, cache, levels="3,6", out="levels")
    assert set(levels.predictions["prediction"]) <= {1, 2, 3}
    assert pipeline.compare(["levels", pipeline.train(head="fusion", levels="3,6")]).table["low"][0] > 0
    with pytest.raises(OrfkitError, match="other levels"):
        pipeline.compare(["fusion", "levels"])
    edit_rows(rated, lambda i, row: {"fluency_1": 10 - int(row["fluency_1"]), "fluency_2": ""})
    with pytest.raises(OrfkitError, match="other ratings"):
        pipeline.compare(["fusion", pipeline.train(head="fusion")])
    edit_rows(rated, lambda i, row: {"fluency_1": ""} if i == 3 else {})
    with pytest.raises(OrfkitError, match=r"other recordings.*'0003'"):
        pipeline.compare(["fusion", pipeline.train(head="fusion")])


def test_a_sweep_of_heads_marks_what_compare_cannot_tell_apart(rated):
    swept = pipeline.sweep(head="vanilla,fusion,forest")
    assert swept.table["head"].tolist() == ["vanilla", "fusion", "forest"]
    best = swept.evaluations[swept.table["val_ccc"].argmax()]
    verdicts = pipeline.compare([best, *swept.evaluations]).table.query("metric == 'ccc'")["verdict"]
    assert swept.table["tied_with_best"].tolist() == (verdicts != "is worse than").tolist()
    with pytest.raises(OrfkitError, match="levels and others scores"):
        pipeline.sweep(head="fusion,xvector")


def test_a_learning_curve_changes_only_the_training_data(rated):
    curves = pipeline.sweep(head="fusion", speakers="5,7,400,all")
    assert curves.table[["speakers", "raters"]].to_numpy().tolist() == [
        [5, 2],
        [7, 2],
        [10, 2],
        [10, 1],
        [10, 2],
    ]
    whole = pipeline.train(head="fusion").evaluation
    assert curves.evaluations[2].predictions.equals(whole.predictions) and "ceiling" in str(curves)
    for evaluation in curves.evaluations:
        assert evaluation.predictions[["id", "fold", "target"]].equals(
            whole.predictions[["id", "fold", "target"]]
        )
    dataset = whole.dataset
    for five, seven, one in zip(*(curves.evaluations[row].folds for row in (0, 1, 3)), strict=True):
        assert len(set(dataset.speakers[five.split.train])) == 5 and set(five.split.train) < set(
            seven.split.train
        )
        assert any(
            np.array_equal(one.split.labels.target, column)
            for column in dataset.ratings.values[one.split.train].T
        )


def test_the_ceiling_is_what_the_truth_itself_reaches():
    random = np.random.default_rng(0)
    truth = random.normal(size=4000)
    ratings = truth[:, None] + random.normal(size=(4000, 3)) + [0, 2, -1]
    ratings[::2, 2] = np.nan
    reached = np.corrcoef(truth, np.nanmean(ratings - [0, 2, -1], axis=1))[0, 1]
    assert ceiling(ratings) == pytest.approx(reached, abs=0.015) and ceiling(ratings[:, :1]) is None


@pytest.mark.parametrize(
    ("column", "tested"),
    [
        (lambda i: i // 16, 48),
        (lambda i: i // 4 % 8, 48),
        (lambda i: (i + 1) // 16 % 3, 48),
        (lambda i: i % 4, 8),
    ],
)
def test_any_column_is_held_out_together_with_the_speakers(rated, column, tested):
    edit_rows(rated, lambda i, row: {"School Name": f"{'Ss'[i % 2]}{column(i)}"})
    dataset = RatedDataset.of(open_current("work/cache"), hold_out="School name")
    for split in dataset.splits():
        for values in (dataset.speakers, np.array([column(i) for i in range(48)])):
            assert not set(values[split.train]) & set(values[split.test])
    assert len(pipeline.train(head="fusion", hold_out="school_name").evaluation.predictions) == tested


def test_a_scorer_is_tested_on_another_scale_and_never_on_its_own_readers(rated, tiny):
    rows = read_rows(write_corpus(Path("other"), speakers=8, each=3, seconds=1.3))
    rows = [
        {"file": row["file"], "speaker": f"x{row['speaker']}", "fluency": 50 + 3 * int(row["fluency_1"])}
        for row in rows
    ]
    rows.append({"file": rated.parent / "audio/0000.wav", "speaker": "x", "fluency": 50})
    pipeline.extract(write_rows("other/ratings.csv", rows), cache="other/cache", model=tiny)
    run = pipeline.train(head="fusion", test_cache="other/cache", out="run")
    (tested,) = run.transfers
    assert len(tested.before.predictions) == 24 and "recalibrated" in str(run)
    assert (
        tested.before.test["ccc"] < 0.1
        and tested.after.test["ccc"] > 0.6
        and tested.line[1] == pytest.approx(50, abs=8)
    )
    fold = tested.after.folds[0]
    others = tested.before.predictions.query("fold != @fold.split.name")
    line = np.polyfit(others["prediction"], others["target"], 1)
    np.testing.assert_allclose(fold.prediction, np.polyval(line, tested.before.folds[0].prediction))

    assert orfkit("transfer", "run", "--cache", "other/cache", "--out", "saved").returncode == 0
    assert json.loads(Path("saved/metrics.json").read_text())["test"] == pytest.approx(
        tested.before.test, abs=1e-4
    )
    assert pipeline.compare(["saved", "saved/recalibrated"]).table["verdict"][0] == "is better than"
    with pytest.raises(OrfkitError, match="learned from these very readers"):
        pipeline.transfer("run")


@pytest.mark.parametrize("levels", [Levels((-2.5, 7.0, 9.0), 1, False), Levels((3.0, 4.0), 2, True)])
def test_a_scorers_levels_are_found_again_from_their_names(levels):
    assert Levels.from_names(levels.names()) == levels
