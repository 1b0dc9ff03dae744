"""The contract of every head, the training loop, and honest evaluation."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from corpora import edit_rows, read_rows, write_rows
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Scorer, dense, evaluate, forest, pooled_mix, vanilla
from orfkit.heads.columns import Columns, pack_names
from orfkit.heads.devices import choose_device
from orfkit.heads.head import Options
from orfkit.heads.registry import HEADS, choose_options, make_head
from orfkit.heads.study import Study
from orfkit.heads.training import Schedule, train_ensemble
from orfkit.pipeline.corpus.refresh import open_current

DESIGNS = [
    *(choose_options(head) for head in HEADS),
    Options(layer="learned"),
    Options("aligned", layer="learned"),
    Options(layer=11, frame_stack=(8,)),
]


@pytest.mark.parametrize("options", DESIGNS, ids=str)
def test_every_head_learns_repeats_itself_and_is_restored(sample_cache, options):
    cache = FeatureCache(sample_cache)
    study, head = Study.of(cache, cuts=(4, 7) if options.ordinal else None), make_head(options)
    x, split = head.inputs(cache)[study.rows], study.splits()[0]
    validation = head.fit(x[split.train], split.labels)
    held = np.isfinite(validation)
    assert np.corrcoef(validation[held], split.labels.target[held])[0, 1] > 0.5
    prediction = head.predict(x[split.test])
    assert prediction.shape == split.test.shape and prediction.min() >= 0 and prediction.max() <= 10
    np.testing.assert_allclose(head.predict(x[split.test[2:3]]), prediction[2:3], atol=1e-4)
    np.testing.assert_array_equal(make_head(options).restore(head.state).predict(x[split.test]), prediction)
    if not options.frame_stack:
        np.testing.assert_array_equal(make_head(options).fit(x[split.train], split.labels), validation)


def test_the_saved_forest_predicts_as_scikit_learns_does():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32), columns=list("abc"))
    theirs = RandomForestRegressor(5, random_state=0).fit(x[:60], x["a"][:60] ** 2)
    state = forest._flatten([tree.tree_ for tree in theirs.estimators_])
    ours = make_head(Options("forest")).restore(state | {"names": pack_names("abc"), "medians": np.zeros(3)})
    np.testing.assert_allclose(ours.predict(Columns(x[["c", "a", "b"]])), theirs.predict(x), rtol=1e-6)


def test_recomputing_a_frame_stack_to_save_memory_changes_nothing(rated, monkeypatch):
    cache, head = FeatureCache(), make_head(Options(layer="learned", frame_stack=(8, 4)))
    x, split = head.inputs(cache), Study.of(cache).splits()[0]
    kept = head.fit(x[split.train], split.labels)
    monkeypatch.setattr(vanilla, "KEPT_VALUES", 0)
    np.testing.assert_allclose(head.fit(x[split.train], split.labels), kept, atol=1e-4)


def test_the_loop_is_torchs_adam_on_torchs_layers():
    random = torch.Generator().manual_seed(0)
    x, weights = torch.randn(6, 3, generator=random), dense.stack_weights("s", 2, (3, 4), random)
    plain = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.PReLU())
    plain[0].weight.data, plain[0].bias.data = (
        weights["s.0.weight"][1].T.clone(),
        weights["s.0.bias"][1, 0].clone(),
    )
    optimiser = torch.optim.Adam(plain.parameters(), 1e-3)
    for _ in range(5):
        optimiser.zero_grad()
        plain(x).square().mean().backward()
        optimiser.step()
    trained = train_ensemble(
        weights,
        lambda w, rows, _: dense.stack(w, "s", x[rows], None),
        lambda output, rows, mask: output.square().mean((1, 2)),
        [(torch.arange(6), torch.arange(6))] * 2,
        Schedule(max_epochs=5),
        random,
    )
    torch.testing.assert_close(trained.weights["s.0.weight"][1].T, plain[0].weight)
    torch.testing.assert_close(trained.weights["s.0.slope"][1:], plain[1].weight)


def test_each_member_stops_ten_epochs_after_its_last_gain_and_keeps_its_best():
    # Adam moves each weight up by 0.1 an epoch. Member 0 validates best at 0.3, and member 1 at 1.
    goal = torch.tensor([0.3, 1.0, 0.0])

    def loss(output, rows, mask):
        return torch.where(rows[:, 0] == 2, -output, (output - goal[rows[:, 0]]).abs())

    members = [(torch.tensor([2]), torch.tensor([member])) for member in range(2)]
    schedule = Schedule(learning_rate=0.1)
    trained = train_ensemble(
        {"w": torch.zeros(2)}, lambda w, *_: w["w"], loss, members, schedule, torch.Generator()
    )
    assert trained.epochs == [13, 20]
    torch.testing.assert_close(trained.weights["w"], goal[:2])


def test_dropout_drops_a_fifth_and_keeps_the_mean():
    weights = {
        "s.0.weight": torch.ones(1, 1, 1),
        "s.0.bias": torch.zeros(1, 1, 1),
        "s.0.slope": torch.ones(1),
    }
    output = dense.stack(weights, "s", torch.ones(1, 100_001, 1), torch.Generator().manual_seed(0))
    assert (output == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert output.mean() == pytest.approx(1, abs=0.01)


def test_evaluate_runs_any_model_on_the_same_folds(rated):
    cache = FeatureCache()
    ours, ridge = pipeline.train().evaluation, evaluate(RidgeCV(), cache.functionals, cache)
    columns = ["id", "speaker", "fold", "target"]
    assert ridge.predictions[columns].equals(ours.predictions[columns])
    assert ridge.test["pearson"] > 0.5 and ours.test["pearson"] > 0.5


def test_evaluate_aligns_a_table_by_id_or_refuses_it(rated):
    cache = FeatureCache()
    expected, shuffled = evaluate(RidgeCV(), cache.functionals, cache).test, cache.functionals.iloc[::-1]
    for table in (shuffled, shuffled.reset_index(), cache.functionals.reset_index(drop=True)):
        assert evaluate(RidgeCV(), table, cache).test == pytest.approx(expected, abs=1e-4)
    with pytest.raises(OrfkitError, match="no row for '0000'"):
        evaluate(RidgeCV(), cache.functionals.reset_index(drop=True).iloc[::-1], cache)


def test_a_mix_is_no_layer_of_the_cache(rated):
    cache = FeatureCache()
    with pytest.raises(OrfkitError, match="pooled_mix"):
        cache.pooled("gaussian")
    np.testing.assert_allclose(pooled_mix(cache, "mean"), (cache.pooled(1) + cache.pooled(2)) / 2, atol=1e-6)


def test_a_gpu_that_cannot_compute_is_passed_over_or_named(monkeypatch, caplog):
    """torch is made to claim a card that it cannot use, as it does for one that it has no kernels for."""
    if torch.cuda.is_available():
        pytest.skip("this machine's GPU works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert choose_device(None).type == "cpu" and "cannot compute on this GPU" in caplog.text
    with pytest.raises(OrfkitError, match=r"--device cuda: .*Install a build.*--device cpu"):
        choose_device("cuda")


def test_no_model_is_asked_about_a_speaker_that_it_saw(rated):
    class Spy:
        fitted: ClassVar = []

        def fit(self, speakers, target):
            self.seen = set(speakers)
            self.fitted.append(len(self.seen))

        def predict(self, speakers):
            assert not self.seen & set(speakers)
            return np.zeros(len(speakers))

    edit_rows(rated, lambda i, row: {"speaker": row["speaker"].upper()} if i % 2 else {})
    cache = open_current("work/cache")
    evaluate(Spy(), [speaker.lower() for speaker in cache.table["speaker"]], cache)
    assert Spy.fitted == [8] * 30


def test_a_test_folds_ratings_change_nothing_about_its_predictions(rated):
    edit_rows(rated, lambda i, row: {"fold": "abcd"[i // 12]})
    before = pipeline.train().evaluation.predictions
    edit_rows(rated, lambda i, row: {"fluency_1": 15 - i, "fluency_2": 0} if row["fold"] == "a" else {})
    after = pipeline.train().evaluation.predictions
    assert (before["prediction"] == after["prediction"]).tolist() == (before["fold"] == "a").tolist()


def test_with_a_split_column_only_the_test_rows_are_scored(rated):
    edit_rows(rated, lambda i, row: {"split": "Test" if i < 8 else "Train"})
    run = pipeline.train()
    rows = read_rows(run.path / "predictions.csv")
    assert [(row["id"], row["fold"]) for row in rows] == [(f"{i:04}", "test") for i in range(8)]
    saved = Scorer.load(run.path).predict(FeatureCache())["fluency"]
    np.testing.assert_allclose(saved[:8], [float(row["prediction"]) for row in rows], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda i, row: {"speaker": ""} if i == 3 else {}, "'0003' has no `speaker`"),
        (lambda i, row: {"speaker": i % 5}, "5 speakers"),
        (lambda i, row: {"fluency_1": 4, "fluency_2": 4}, "nothing to learn"),
        (lambda i, row: {"split": "test" if i < 6 else "train"}, "'s01' in train and test"),
        (lambda i, row: {"split": "dev"}, "Give train or test"),
        (lambda i, row: {"fold": i % 6}, "'s00' in two folds"),
        (lambda i, row: {"fold": i // 24}, "needs 3 folds"),
    ],
)
def test_data_that_cannot_be_evaluated_honestly_is_refused(rated, change, message):
    edit_rows(rated, change)
    with pytest.raises(OrfkitError, match=f"ratings.csv.*{message}"):
        pipeline.train()


@pytest.mark.parametrize("head", [name for name in HEADS if name != "aligned"])
def test_the_least_data_that_is_accepted_gives_no_nan(rated, head):
    kept = [row for i, row in enumerate(read_rows(rated)) if i < 24 and i % 4 < 2]
    pipeline.extract(write_rows(rated, kept))
    run = pipeline.train(head=head)
    assert np.isfinite(
        [*run.evaluation.test.values(), *run.scorer.predict(FeatureCache()).to_numpy().flat]
    ).all()


def test_the_same_audio_under_two_speakers_is_refused(rated):
    pipeline.extract(edit_rows(rated, lambda i, row: {"file": "audio/0000.wav"} if i == 47 else {}))
    with pytest.raises(OrfkitError, match="'0000' and '0047' are the same audio"):
        pipeline.train()
