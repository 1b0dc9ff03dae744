"""Levels, the x-vector heads, augmentation and unseen passages, through the commands."""

import json
import shutil
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from corpora import ORFKIT, edit_rows, read_rows, speech
from sklearn.metrics import cohen_kappa_score

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Scorer
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.heads.models.xvector_pooling import POOLINGS
from orfkit.heads.registry import HEADS, choose_options, make_head
from orfkit.heads.training import objectives
from orfkit.pipeline.audio.augment import augment
from orfkit.pipeline.extraction.current_cache import open_current


def with_passages(manifest):
    return edit_rows(manifest, lambda i, row: {"passage": f"story {(i // 4 + i % 4) % 6}"})


@pytest.mark.parametrize(("pooling", "layer"), [*((p, None) for p in POOLINGS), ("stats", "learned")])
def test_padding_never_changes_a_prediction(sample_cache, pooling, layer):
    cache = FeatureCache(sample_cache)
    head = make_head(choose_options("xvector", pooling=pooling, layer=layer))
    head.schedule = replace(head.schedule, max_epochs=1)
    x, split = head.inputs(cache), RatedDataset.of(cache, cuts=(4, 7)).splits()[0]
    head.fit(x[split.train], split.labels)

    def position(rows):
        return objectives.position(head.run(head.networks[0], torch.tensor(rows), x, None)).detach()

    together = position(list(range(12)))
    assert together.std() > 1e-4
    np.testing.assert_allclose([position([row])[0] for row in range(12)], together, atol=1e-5)


@pytest.mark.parametrize(
    ("head", "loss"), [("xvector", "cce"), ("xvector", "qwk"), ("vanilla", "qwk"), ("vanilla", None)]
)
def test_an_ordinal_run(rated, head, loss):
    edit_rows(rated, lambda i, row: {"fluency_1": 10, "fluency_2": 0} if i == 7 else {})
    run = pipeline.train(head=head, loss=loss, levels="3,6")
    figures, rows = (
        json.loads((run.path / "metrics.json").read_text()),
        pd.read_csv(run.path / "predictions.csv"),
    )
    kappa = cohen_kappa_score(rows["target"], rows["prediction"], weights="linear")
    assert figures["test"]["linear_kappa"] == pytest.approx(kappa) and kappa > 0.25
    assert np.trace(figures["confusion"]) / 48 == pytest.approx(figures["test"]["accuracy"])
    assert figures["majority"]["accuracy"] < 0.5 < figures["raters"]["icc"]
    assert [row["id"] for row in read_rows(run.path / "rerate.csv")] == ["0007"]
    assert (run.path / "confusion.png").exists() and "majority level" in str(run)
    assert set(Scorer.load(run.path).predict(FeatureCache())["fluency"]) == {1, 2, 3}


def test_options_that_a_head_cannot_use_are_refused(rated):
    for options in (
        {"pooling": "stats"},
        {"head": "forest", "levels": "5"},
        {"head": "xvector", "pooling": "max"},
        {"loss": "ccc", "levels": "5"},
    ):
        with pytest.raises(OrfkitError, match=r"--(pooling|loss)"):
            pipeline.train(**options)
    with pytest.raises(OrfkitError, match="neither `passage` nor `text`"):
        pipeline.train(hold_out="passage")
    edit_rows(rated, lambda i, row: {"passage": "the only one"})
    with pytest.raises(OrfkitError, match="too few passages"):
        pipeline.train(hold_out="passage")


def test_copies_are_seeded_and_mild():
    samples, key = speech(), "0123456789abcdef"
    np.testing.assert_array_equal(augment(samples, key, 1), augment(samples, key, 1))
    for number in range(2, 12):
        copy = augment(samples, key, number)
        assert len(copy) == len(samples) and 0.3 < copy.std() / samples.std() < 2.1
        assert not np.allclose(copy, augment(samples, key, 1), atol=1e-3)


def test_no_held_out_speaker_passage_or_copy_reaches_training(rated, tiny):
    shutil.move(tiny, "away")  # copies need no model
    try:
        result = pipeline.extract(with_passages(rated), augment=2)
    finally:
        shutil.move("away", tiny)
    assert (result.extracted, result.augmented, pipeline.extract().augmented) == (0, 48, 0)
    shutil.rmtree(rated.parent / "audio")
    cache = open_current("work/cache")
    assert not np.array_equal(cache.descriptors("0000", 1).values, cache.descriptors("0000", 2).values)
    dataset, head = (
        RatedDataset.of(cache, cuts=(2,), hold_out="passage"),
        make_head(choose_options("xvector")),
    )
    head.schedule, inputs, read = replace(head.schedule, max_epochs=3), head.inputs(cache), []
    x = replace(inputs, source=lambda item: read.append(divmod(item, 3)) or inputs.source(item))
    for split in dataset.splits():
        read.clear()
        head.fit(x[dataset.rows[split.train]], split.labels)
        trained, tested = (
            cache.table.iloc[[row for row, _ in read]],
            cache.table.iloc[dataset.rows[split.test]],
        )
        assert all(not set(trained[column]) & set(tested[column]) for column in ("speaker", "passage"))
        ((train, stop),) = head.member_rows(x[split.train], split.labels)
        copied = {row for row, version in read if version}
        assert copied and not copied & set(dataset.rows[split.train[stop]])
        rare = split.labels.target == 1
        assert rare[train].mean() > 1.5 * rare[train.unique()].mean()
        read.clear()
        head.predict(x[dataset.rows[split.test]])
        assert {version for _, version in read} == {0}


@pytest.mark.parametrize("head", HEADS)
def test_every_head_can_hold_out_passages(sample_cache, head):
    run = pipeline.train(cache=sample_cache, head=head, hold_out="passage")
    figures = json.loads((run.path / "metrics.json").read_text())
    assert (
        "in_domain" not in figures
        and figures["cross_domain"]["recordings"] == len(run.evaluation.predictions) >= 6
    )


def test_a_test_split_gets_a_passage_of_its_own(rated):
    edit_rows(rated, lambda i, row: {"passage": f"story {i % 2}", "split": "test" if i < 4 else "train"})
    dataset = RatedDataset.of(open_current("work/cache"), hold_out="passage")
    (split,) = dataset.splits()
    assert (len(split.train), len(split.test)) == (22, 2) and not dataset.known_passage(split).any()


def test_unique_sentences_are_said_to_be_cross_domain(rated):
    edit_rows(rated, lambda i, row: {"passage": f"sentence {i}"})
    assert "No in-domain result" in str(pipeline.train())
    result = pipeline.sweep(head="xvector", pooling="stats", loss="cce", levels="3,6")
    assert result.table["domain"].tolist() == ["cross-domain"] and result.table["recordings"][0] == 48


def test_table_2_keeps_its_finished_rows_when_interrupted(rated):
    with_passages(rated)
    command = [
        ORFKIT,
        "sweep",
        "--head",
        "xvector",
        "--pooling",
        "stats",
        "--levels",
        "3,6",
        "--out",
        "table",
    ]
    process = subprocess.Popen(command)
    while not (kept := list(Path().glob(".*.unfinished.json"))) and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) != 0 and not Path("table").exists()
    rows = json.loads(kept[0].read_text())
    kept[0].write_text(json.dumps([rows[0] | {"recordings": 12345}]))
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert "voicing descriptors; not augmented" in output and not kept[0].exists()
    table = pd.read_csv("table/sweep.csv")
    assert table[["loss", "domain"]].to_numpy().tolist() == [
        [loss, d] for loss in ("cce", "qwk") for d in ("in-domain", "cross-domain")
    ]
    assert table["recordings"][0] == 12345 and Path("table/sweep.png").exists()
