"""train, sweep, probe and info, as users call them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from corpora import edit_rows, orfkit, read_rows, speech, write_rows, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Scorer
from orfkit.heads.data.table_files import write_csv
from orfkit.heads.evaluation.metrics import metrics


def test_a_run_holds_what_the_contract_says(rated, tiny):
    result = orfkit("train", "--layer", "2", "--out", "run")
    assert result.returncode == 0
    assert all(word in result.stdout for word in (str(tiny), "W2Vanilla", "layer 2", "rater against rater"))
    figures, rows = (
        json.loads(Path("run/metrics.json").read_text()),
        pd.read_csv("run/predictions.csv", dtype={"id": str}),
    )
    assert list(rows) == ["id", "speaker", "fold", "target", "prediction"]
    assert rows["id"].tolist() == FeatureCache().ids
    assert figures["test"] == pytest.approx(
        metrics(rows["target"].to_numpy(), rows["prediction"].to_numpy()), abs=1e-4
    )
    assert figures["intervals"]["ccc"][0] < figures["test"]["ccc"] < figures["intervals"]["ccc"][1]
    assert pd.read_csv("run/layer_weights.csv")["weight"].tolist() == [0, 0, 1]
    assert all(
        Path("run", name).read_bytes().startswith(b"\x89PNG") for name in ("scatter.png", "layer_weights.png")
    )


def test_a_scorer_refuses_other_weights_and_damage(rated, sample_cache):
    run = pipeline.train()
    assert Scorer.load(run.path).predict(FeatureCache()).equals(run.scorer.predict(FeatureCache()))
    with pytest.raises(OrfkitError, match="other weights"):
        run.scorer.predict(FeatureCache(sample_cache))
    (run.path / "scorer.safetensors").write_bytes(b"")
    with pytest.raises(OrfkitError, match="no whole scorer"):
        Scorer.load(run.path)


def test_layer_17_of_12_says_what_there_is(sample_cache):
    result = orfkit("train", "--layer", "17", "--cache", sample_cache)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "layers 1 to 12" in result.stderr and "wav2vec2-large-960h-lv60-self" in result.stderr


def test_results_need_neither_audio_nor_frames_nor_the_caches_place(rated):
    def results(cache, jobs):
        folders = [
            pipeline.train(cache=cache, jobs=jobs),
            pipeline.sweep(cache=cache),
            pipeline.probe(cache=cache),
        ]
        tables = [pd.read_csv(path) for result in folders for path in sorted(result.path.glob("*.csv"))]
        return [table.drop(columns="cache", errors="ignore").to_csv() for table in tables]

    before = results("work/cache", jobs=2)
    shutil.rmtree(rated.parent)
    shutil.rmtree("work/cache/frames")
    assert results(shutil.move("work/cache", "laptop"), jobs=1) == before
    with pytest.raises(OrfkitError, match="holds no frames"):
        pipeline.train(cache="laptop", frame_stack="8")


def test_new_ratings_are_taken_up_and_travel_with_the_cache(rated):
    first = pipeline.train()
    edit_rows(rated, lambda i, row: {name: 100 + int(row[name]) for name in ("fluency_1", "fluency_2")})
    second = pipeline.train()
    assert second.evaluation.predictions["target"].min() >= 100
    assert second.path != first.path and first.path.exists()
    rated.unlink()
    assert pipeline.train().evaluation.predictions.equals(second.evaluation.predictions)


@pytest.mark.parametrize("change", ["text", "audio", "row"])
def test_changed_texts_or_files_ask_for_extract(rated, change):
    if change == "text":
        edit_rows(rated, lambda i, row: {"text": "new" if i == 5 else ""})
    elif change == "audio":
        write_wav(rated.parent / "audio/0005.wav", speech())
    else:
        write_rows(rated, [row for row in read_rows(rated) if row["id"] != "0005"])
    with pytest.raises(OrfkitError, match=r"'0005'.*Run `orfkit extract"):
        pipeline.train()
    pipeline.extract()
    assert pipeline.train().path.exists()


def test_a_ratings_file_replaces_a_targets_raters_for_one_run(rated):
    write_rows("new.csv", [{"id": f"{i:04}", "fluency": 50 + i} for i in range(40)])
    assert pipeline.train(ratings="new.csv").evaluation.predictions["target"].tolist() == list(range(50, 90))
    assert pipeline.train().evaluation.predictions["target"].max() <= 10


def test_a_folders_cache_takes_speakers_and_ratings_from_a_file(rated):
    expected = pipeline.train().evaluation.test
    pipeline.extract(rated.parent)
    assert pipeline.train(ratings=rated).evaluation.test == expected


def test_out_keeps_the_users_own_files(rated):
    pipeline.train(out="run")
    Path("run/notes.txt").write_text("mine")
    pipeline.train(out="run", layer=1)
    assert Path("run/notes.txt").read_text() == "mine"
    assert json.loads(Path("run/settings.json").read_text())["options"]["layer"] == 1
    Path("run/predictions.csv").write_text("corrected")
    with pytest.raises(OrfkitError, match=r"predictions\.csv: you have edited it"):
        pipeline.train(out="run")
    for out in (rated.parent, "work/cache", "."):
        with pytest.raises(OrfkitError, match="Give --out"):
            pipeline.train(out=out)


def test_a_name_like_a_formula_stays_text(rated):
    edit_rows(rated, lambda i, row: {"speaker": f"=SUM({row['speaker']})", r"$\bad{$": row["fluency_1"]})
    run = pipeline.train(target=r"$\bad{$")
    assert read_rows(run.path / "predictions.csv")[0]["speaker"] == "'=SUM(s00)"


def test_a_number_is_never_written_as_a_formula():
    cells = ["-1", "+2.5", "-1,5", "-1e-3", "-1+2", "-A1", "+SUM(1)"]
    write_csv(Path("a.csv"), pd.DataFrame({"cell": cells}))
    assert [row["cell"] for row in read_rows("a.csv")] == [*cells[:4], "'-1+2", "'-A1", "'+SUM(1)"]


def test_out_may_hold_the_hidden_files_of_a_file_manager(rated):
    Path("out").mkdir()
    Path("out/.DS_Store").write_text("view")
    pipeline.export(out="out")
    assert Path("out/measures.csv").exists() and Path("out/.DS_Store").read_text() == "view"


def test_a_sweep_at_chance_recommends_nothing(rated):
    luck = np.random.default_rng(0).integers(10, size=48)
    write_rows("luck.csv", [{"id": f"{i:04}", "luck": value} for i, value in enumerate(luck)])
    for options in (
        {"layer": "1,2,mean"},
        {"head": "xvector", "pooling": "stats", "loss": "cce", "levels": "5"},
    ):
        result = pipeline.sweep(ratings="luck.csv", **options)
        assert not result.table["recommended"].any() and "Nothing is recommended" in str(result)


def test_groups_may_combine_columns_and_no_option_is_dropped(rated):
    pipeline.extract(edit_rows(rated, lambda i, row: {"season": ["fall", "spring"][i % 2]}))
    repeated = orfkit("info", "--by", "age", "--by", "season").stdout
    assert repeated == orfkit("info", "--by", "age,season").stdout
    assert "6, fall" in repeated and "8, spring" in repeated
    assert "--target is given more than once" in orfkit("train", "--target", "a", "--target", "b").stderr


def test_a_sweep_covers_every_layer_and_recommends_by_validation(rated):
    result = pipeline.sweep()
    table = pd.read_csv(result.path / "sweep.csv", keep_default_na=False)
    assert table["layer"].tolist() == ["1", "2", "mean", "gaussian", "learned", ""]
    assert table["head"].tolist() == ["vanilla"] * 5 + ["forest"]  # a random model hears no words to align
    assert table.index[table["recommended"]].tolist() == [result.table["val_ccc"][:5].idxmax()]
    assert result.table["test_ccc"][1] == pipeline.train(layer=2).evaluation.test["ccc"]
    for number, fold in enumerate(result.chosen.folds):
        assert fold.val["ccc"] == max(row.folds[number].val["ccc"] for row in result.evaluations[:5])
    assert (result.path / "sweep.png").exists()


def test_the_fusion_head_is_swept_over_the_mixes_that_it_takes(rated):
    assert pipeline.sweep(head="fusion").table["layer"].tolist() == [1, 2, "mean", "gaussian"]


def test_a_sweep_of_several_caches_compares_their_models(rated, checkpoints, sample_cache):
    pipeline.extract(rated, cache="other", model=checkpoints["no-ctc"], frames="none")
    table = pipeline.sweep(cache=["work/cache", "other"]).table
    assert table["layer"].tolist() == ["mean", "gaussian"] * 2 and table["model"].nunique() == 2
    with pytest.raises(OrfkitError, match="cannot be compared"):
        pipeline.sweep(cache=["work/cache", sample_cache])


def test_info_counts_by_any_column(rated):
    lines = orfkit("info", "--by", "Age", "--verify").stdout.splitlines()
    assert [line.split()[:2] for line in lines[-3:]] == [["6", "16"], ["7", "16"], ["8", "16"]]
    assert any("all intact" in line for line in lines)
    assert "no column 'school'" in orfkit("info", "--by", "school").stderr
    assert "no cache here" in orfkit("info", "--cache", "nowhere").stderr
