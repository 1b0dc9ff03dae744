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
from orfkit.heads import Scorer, evaluate, pooled_layers
from orfkit.heads.data.feature_table import FeatureTable, pack_names
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.head import Options
from orfkit.heads.models import forest, vanilla
from orfkit.heads.registry import HEADS, choose_options, make_head
from orfkit.heads.training import modules
from orfkit.heads.training.batched_ensemble import member_state, train_batched
from orfkit.heads.training.loop import Schedule, train_network
from orfkit.pipeline.devices import choose_device
from orfkit.pipeline.extraction.current_cache import open_current

DESIGNS = [
    *(choose_options(head) for head in HEADS),
    Options(layer="learned"),
    Options("aligned", layer="learned"),
    Options(layer=11, frame_stack=(8,)),
]


@pytest.mark.parametrize("options", DESIGNS, ids=str)
def test_every_head_learns_repeats_itself_and_is_restored(sample_cache, options):
    cache = FeatureCache(sample_cache)
    dataset, head = RatedDataset.of(cache, cuts=(4, 7) if options.ordinal else None), make_head(options)
    x, split = head.inputs(cache)[dataset.rows], dataset.splits()[0]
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
    np.testing.assert_allclose(ours.predict(FeatureTable(x[["c", "a", "b"]])), theirs.predict(x), rtol=1e-6)


def test_recomputing_a_frame_stack_to_save_memory_changes_nothing(rated, monkeypatch):
    cache, head = FeatureCache(), make_head(Options(layer="learned", frame_stack=(8, 4)))
    x, split = head.inputs(cache), RatedDataset.of(cache).splits()[0]
    kept = head.fit(x[split.train], split.labels)
    monkeypatch.setattr(vanilla, "KEPT_VALUES", 0)
    np.testing.assert_allclose(head.fit(x[split.train], split.labels), kept, atol=1e-4)


def squared_error(target):
    return lambda outputs, rows, mask: (
        ((outputs[..., 0] - target[rows]).square() * mask).sum(-1) / mask.sum(-1)
    )


def test_the_batched_ensemble_learns_what_torchs_adam_teaches_each_member(monkeypatch):
    monkeypatch.setattr(modules, "DROPOUT", 0)
    x, rows = torch.randn(6, 2, 3, generator=torch.Generator().manual_seed(0)), torch.arange(6)
    loss, members = squared_error(x[:, 0].sum(1)), [(rows[:4], rows[:4]), (rows[2:], rows[2:])]

    def second_member(schedule):
        weights, _ = train_batched(x, [4, 1], loss, members, schedule, torch.Generator().manual_seed(0))
        network = vanilla.W2Vanilla(layers=2, dim=3, frame_stack=(), dense=[4], outputs=1)
        network.load_state_dict(member_state(weights, 1))
        return network

    def forward(network, rows):
        return network(network.weighted_layers(x[rows]))

    plain = second_member(Schedule(learning_rate=0, max_epochs=1))
    assert train_network(plain, forward, loss, members[1], Schedule(max_epochs=5), torch.Generator()) == 5
    torch.testing.assert_close(second_member(Schedule(max_epochs=5)).state_dict(), plain.state_dict())


def test_each_member_stops_ten_epochs_after_its_last_gain_and_keeps_its_best():
    # Adam raises the output by 0.1 an epoch. Member 0 validates best after three epochs, and member 1 after ten.
    x, members = torch.zeros(3, 1, 1), [(torch.tensor([2]), torch.tensor([member])) for member in range(2)]

    def train(loss, schedule):
        return train_batched(x, [1], loss, members, schedule, torch.Generator().manual_seed(0))

    start = train(squared_error(torch.zeros(3)), Schedule(learning_rate=0, max_epochs=1))[0]["output.bias"]
    goal = torch.cat([start.flatten() + torch.tensor([0.3, 1.0]), torch.zeros(1)])

    def loss(outputs, rows, mask):
        return torch.where(rows == 2, -outputs[..., 0], (outputs[..., 0] - goal[rows]).abs()).sum(-1)

    weights, epochs = train(loss, Schedule(learning_rate=0.1))
    assert epochs == [13, 20]
    torch.testing.assert_close(weights["output.bias"].flatten(), goal[:2])

    alone = torch.nn.Linear(1, 1)
    alone.bias.data = start[0, 0].clone()
    schedule = Schedule(learning_rate=0.1)
    assert (
        train_network(alone, lambda net, rows: net(x[rows, 0]), loss, members[0], schedule, torch.Generator())
        == 13
    )
    torch.testing.assert_close(alone.bias.data, goal[:1])


def test_dropout_drops_a_fifth_and_keeps_the_mean():
    output = modules.dropout(torch.ones(100_001, 1), torch.Generator().manual_seed(0))
    assert (output == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert output.mean() == pytest.approx(1, abs=0.01)


def test_networks_train_alike_in_any_number_of_threads_and_leave_torchs_generator_alone(rated):
    before = torch.get_rng_state()
    one, two = (pipeline.train(frame_stack="4", layer=1, jobs=jobs).evaluation.predictions for jobs in (1, 2))
    assert one.equals(two) and torch.equal(torch.get_rng_state(), before)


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
    with pytest.raises(OrfkitError, match="pooled_layers"):
        cache.pooled("gaussian")
    np.testing.assert_allclose(
        pooled_layers(cache, "mean"), (cache.pooled(1) + cache.pooled(2)) / 2, atol=1e-6
    )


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
