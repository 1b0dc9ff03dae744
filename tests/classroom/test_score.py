"""`orfkit score`, as a literacy programme calls it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from corpora import RATE, edit_rows, orfkit, read_rows, speech, write_rows, write_wav
from scipy import signal

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.heads import Scorer
from orfkit.heads.evaluation.score_intervals import ScoreIntervals
from orfkit.heads.models.fusion_features import fusion_features
from orfkit.pipeline.audio import decode
from orfkit.pipeline.classroom.norms import norm_band
from orfkit.pipeline.corpus.passage_files import read_passages
from orfkit.pipeline.paths import BUNDLED, SAMPLE
from orfkit.pipeline.reading.version import reading_version

ROWS = {row["id"]: row for row in read_rows(SAMPLE)}
KITE = ROWS["reader01-kite"]


def noises():
    random, t = np.random.default_rng(0), np.arange(4 * RATE) / RATE
    white = random.normal(size=len(t))
    notes = np.repeat([262, 330, 392, 523, 440, 349, 294, 262], RATE // 2)
    kinds = {
        "hiss": white,
        "rumble": signal.lfilter([1], [1, -0.98], white),
        "hum": np.sin(2 * np.pi * 100 * t) + 0.4 * np.sin(2 * np.pi * 300 * t) + 0.02 * white,
        "knocks": white * np.exp(-40 * (t % 0.7)),
        "tune": signal.sawtooth(2 * np.pi * notes * t) * np.exp(-6 * (t % 0.5)),
    }
    return {name: 0.3 * samples / np.abs(samples).max() for name, samples in kinds.items()}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, listener):
    """A folder as a school sends it, scored against a folder of passages."""
    root = tmp_path_factory.mktemp("school")
    (root / "passages").mkdir()
    for row in ROWS.values():
        if row["passage"] != "lamp":
            (root / f"passages/{row['passage']}.txt").write_text(row["text"], encoding="utf-8-sig")
    kite = decode.load(SAMPLE.parent / KITE["file"])
    recordings = {
        "kite": kite,
        "quiet": kite / 2,
        "padded": np.r_[np.zeros(5 * RATE), kite, np.zeros(5 * RATE)],
        "frog": decode.load(SAMPLE.parent / ROWS["reader01-frog"]["file"]),
        "lamp": decode.load(SAMPLE.parent / next(r["file"] for r in ROWS.values() if r["passage"] == "lamp")),
        "little": np.r_[kite[: int(2.82 * RATE)], np.zeros(4 * RATE)],
        "silent": np.zeros(RATE),
        **noises(),
    }
    for name, samples in recordings.items():
        write_wav(root / f"class/{name}.wav", samples)
    options = {
        "text": root / "passages",
        "grade": 2,
        "season": "winter",
        "cache": root / "cache",
        "records": root / "records",
    }
    return root, pipeline.score(root / "class", out=root / "out", **options).table.set_index("id")


def test_each_recording_is_scored_against_its_own_passage(scored):
    root, table = scored
    assert table["passage"][["kite", "frog"]].tolist() == ["kite", "frog"]
    kite = table.loc["kite"]
    assert kite["fluency_low"] < kite["fluency"] < kite["fluency_high"] <= 10
    assert kite["wcpm_low"] <= kite["wcpm"] <= kite["wcpm_high"] < kite["wcpm_low"] + 15
    assert kite["percent_correct"] > 85 and kite["problem"] == kite["listen"] == ""
    assert kite["norm_band"] == norm_band(kite["wcpm"], "2", "winter") != ""
    words = pd.read_csv(root / "out/words.csv")
    assert list(words)[:6] == ["id", "index", "word", "status", "start", "end"]
    assert words["word"][words["id"] == "kite"].tolist() == KITE["text"].split()


def test_volume_and_silence_hardly_move_a_score(scored):
    scores = scored[1].loc[["quiet", "padded"], ["fluency", "prosodic"]]
    assert (scores - scored[1].loc["kite", list(scores)]).abs().max(axis=None) <= 0.2


def test_silence_noise_and_another_passage_get_a_problem_and_no_score(scored):
    expected = {"silent": "silent", "lamp": "wrong passage"} | dict.fromkeys(noises(), "no speech")
    for id, cause in expected.items():
        row = scored[1].loc[id]
        assert row["problem"].startswith(cause), id
        assert row[["fluency", "fluency_low", "wcpm", "percent_correct"]].isna().all()


def test_a_child_who_reads_very_little_keeps_her_wcpm_and_is_marked(scored):
    little = scored[1].loc["little"]
    assert 1 <= little["wcpm"] <= 6 and little["listen"].startswith("read very little: stopped after word")
    assert np.isnan(little["fluency"]) and little["problem"].startswith("read too little")


def test_one_file_from_the_shell_scores_as_it_does_in_its_folder(scored):
    root, table = scored
    result = orfkit("score", root / "class/kite.wav", "--text", root / "passages/kite.txt", "--out", "one")
    assert result.returncode == 0 and "no diagnosis" in result.stdout and "speechocean762" in result.stdout
    (row,) = read_rows("one/scores.csv")
    assert float(row["fluency"]) == pytest.approx(table["fluency"]["kite"], abs=0.05)
    assert float(row["wcpm"]) == pytest.approx(table["wcpm"]["kite"], abs=1)
    assert not Path("work/cache").exists()


def test_without_a_text_there_is_a_score_but_no_wcpm(scored):
    root, table = scored
    (row,) = pipeline.score(root / "class/kite.wav", cache=root / "cache").table.to_dict("records")
    assert row["fluency"] == pytest.approx(table["fluency"]["kite"], abs=0.7) and np.isnan(row["wcpm"])


def test_the_bundled_scorer_is_small_and_owes_nothing_to_opensmile():
    scorer = Scorer.load(BUNDLED)
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) <= 5_000_000
    assert scorer.reading_version == reading_version(), "the measures have changed: rebuild the scorer"
    assert not scorer.settings.egemaps and not scorer.head.reads_egemaps


@pytest.mark.parametrize(
    "options",
    [{"head": "fusion"}, {"head": "forest"}, {"head": "xvector", "levels": "4,7", "layer": 1}],
    ids=str,
)
def test_any_run_scores_new_audio_as_it_scores_its_training_cache(rated, options):
    run = pipeline.train(**options)
    expected = run.scorer.predict(FeatureCache())["fluency"]
    clearest = sorted(read_rows(rated), key=lambda row: int(row["fluency_1"]))[-4:]  # the others drown in hum
    table = pipeline.score(write_rows(rated.with_name("few.csv"), clearest), scorer=run.path).table
    table = table[table["problem"] == ""]
    assert len(table) >= 3
    np.testing.assert_allclose(table["fluency"], expected[table["id"]], atol=0.05)


def test_a_run_on_word_vectors_scores_too(sample_cache):
    run = pipeline.train(cache=sample_cache, head="aligned")
    Path("kite.txt").write_text(KITE["text"])
    table = pipeline.score(SAMPLE.parent / KITE["file"], text="kite.txt", scorer=run.path).table
    expected = run.scorer.predict(FeatureCache(sample_cache))["fluency"][KITE["id"]]
    assert table["fluency"].item() == pytest.approx(expected, abs=0.05)


def test_a_later_term_keeps_the_earlier_report_and_an_absent_child_gets_no_score(rated):
    run, files = pipeline.train(), [write_wav(f"{name}.wav", speech(i)) for i, name in enumerate("ab")]
    roster = write_rows("roster.csv", [{"file": file} for file in files])
    fall = pipeline.score(roster, scorer=run.path)
    files[0].unlink()
    winter = pipeline.score(roster, scorer=run.path)
    assert winter.path != fall.path and read_rows(fall.path / "scores.csv")[0]["fluency"]
    assert (
        winter.table["fluency"].isna().tolist() == [True, False] and "not found" in winter.table["problem"][0]
    )


def test_scoring_into_a_training_cache_leaves_it_its_corpus(rated):
    run, before = pipeline.train(), FeatureCache().listing
    pipeline.score(write_wav("new.wav", speech(50)), scorer=run.path, cache="work/cache")
    assert FeatureCache().listing == before
    assert pipeline.extract().extracted == 0


def test_with_ratings_added_the_scores_are_a_manifest(rated, tiny):
    edit_rows(
        rated, lambda i, row: {"fluency": row["fluency_1"], "wcpm": 80, "note": "=SUM(A1)"}, "given.csv"
    )
    pipeline.score(shutil.move("given.csv", rated.parent), scorer=pipeline.train().path, out="out")
    rows = read_rows("out/scores.csv")
    assert rows[0]["fluency_given"] == rows[0]["fluency_1"] and rows[0]["wcpm_given"] == "80"
    assert rows[0]["note"] == "'=SUM(A1)"
    kept = [{k: v for k, v in row.items() if not k.endswith("_given")} for row in rows]
    assert pipeline.extract(write_rows("saved elsewhere.csv", kept), model=tiny).extracted == 0
    assert pipeline.train().evaluation.dataset.ratings.columns == ("fluency_1", "fluency_2")


def test_several_targets_make_one_scorer_and_groups_get_their_errors(rated):
    edit_rows(rated, lambda i, row: {"hum": 10 - int(row["fluency_1"])})
    run = pipeline.train(head="fusion", target="fluency,hum", by="Age", out="run")
    scores = Scorer.load("run").predict(FeatureCache())
    assert scores["fluency"].corr(scores["hum"]) < -0.9 and Path("run/hum/metrics.json").exists()
    groups, rows = pd.read_csv("run/groups.csv"), run.evaluation.predictions
    errors = (rows["prediction"] - rows["target"]).groupby(FeatureCache().table["age"].to_numpy())
    np.testing.assert_allclose(groups["bias"], errors.mean(), atol=1e-4)
    assert groups["group"].tolist() == [6, 7, 8] and (groups["bias_low"] < groups["bias_high"]).all()
    assert "bias [95%]" in str(run) and Path("run/groups.png").exists()


def test_intervals_widen_where_the_errors_do():
    random, count = np.random.default_rng(0), 40_000
    prediction = 10 - random.exponential(2, count).clip(0, 9)
    target = prediction + random.normal(size=count) * (11 - prediction) / 5
    rows = pd.DataFrame({"speaker": np.arange(count) // 20, "target": target, "prediction": prediction})
    seen, unseen = rows[: count // 2], rows[count // 2 :]
    covered = unseen["target"].between(*ScoreIntervals.fit(seen).bounds(unseen["prediction"].to_numpy()))
    assert covered.groupby(unseen["prediction"] // 2).mean().between(0.87, 0.93).all()


@pytest.mark.parametrize(
    ("wcpm", "grade", "season", "band"),
    [
        (39, "3", "fall", "below 10th"),
        (39.6, "Grade 3", "Autumn 2026", "10th to 25th"),
        (112, "3rd", "SPRING", "50th to 75th"),
        (204, "sixth", "spring", "90th or above"),
        (50, "1", "fall", ""),
        (50, "7", "fall", ""),
        (50, "2-3", "fall", ""),
        (np.nan, "3", "fall", ""),
    ],
)
def test_norm_bands(wcpm, grade, season, band):
    assert norm_band(wcpm, grade, season) == band


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "has no words"),
        ("a.docx", "PK", "cannot be read as .docx"),
        ("a.pdf", "%PDF-1.4", "cannot be read as .pdf"),
        ("a.odt", "PK", "Save each passage as"),
        ("a.txt", "\0\1", "not text"),
        ("a.txt", "so " * 20_000, "10,000 words"),
    ],
    ids=["empty", "word", "pdf", "other", "binary", "long"],
)
def test_a_bad_passage_file_is_named(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(OrfkitError, match=f"{name}.*{message}"):
        read_passages(Path(name))


def test_a_reader_whose_words_are_all_lost_is_not_taken_for_an_average_one(scored):
    cache = FeatureCache(scored[0] / "cache")
    assert cache.measures["words_attempted"]["hiss"] == 0
    unread = fusion_features(cache)[1].loc["hiss"]
    assert unread["percent_correct"] == 0 and unread["misread"] > 5 and np.isfinite(unread["log_pace"])


def test_a_reader_who_stalls_is_timed_over_the_minute_and_gets_no_fluency_score(scored):
    root, _ = scored
    kite, words = decode.load(SAMPLE.parent / KITE["file"]), pd.read_csv(root / "out/words.csv")
    end = words.query("id == 'kite'")["end"].iloc[12]
    write_wav("class/stalls.wav", np.r_[kite[: int(end * RATE)], np.zeros(56 * RATE)])
    write_wav("class/cut.wav", kite[: int(end * RATE)])
    options = {"text": root / "passages/kite.txt", "grade": 2, "season": "winter"}
    scores = pipeline.score("class", **options)
    cut, stalls = scores.table.to_dict("records")
    assert (stalls["wcpm"], stalls["seconds"], stalls["finished"]) == (stalls["words_correct"], 60, False)
    assert stalls["norm_band"] == "below 10th" and np.isnan(stalls["fluency"])
    assert stalls["listen"] == "stopped after word 13 of 31 (“it”)"
    assert cut["wcpm"] > 60 and cut["norm_band"] == "" and cut["listen"].startswith("cut short")
    assert "1</b> cut short" in (scores.path / "report.html").read_text(encoding="utf-8")

    whole = pipeline.score("class", seconds="all", **options).table.iloc[1]
    assert whole["wcpm"] > 60 and whole["norm_band"] == "" and whole["listen"] == stalls["listen"]


def test_score_fails_when_nothing_could_be_scored_and_names_each_file(rated):
    manifest = write_rows("m.csv", [{"file": "gone.wav"}, {"file": write_wav("muted.wav", np.zeros(RATE))}])
    result = orfkit("score", manifest, "--scorer", pipeline.train().path, "--out", "out")
    assert result.returncode == 1 and "no recording could be scored" in result.stderr
    assert f"not found at {Path.cwd() / 'gone.wav'}" in read_rows("out/scores.csv")[0]["problem"]


def test_a_blank_grade_leaves_the_others_in_order_of_need(scored):
    root, _ = scored
    rows = [
        {"id": "fast", "file": root / "class/kite.wav", "grade": "2"},
        {"id": "silent", "file": root / "class/silent.wav", "grade": "2"},
        {"id": "no grade", "file": root / "class/little.wav", "grade": ""},
        {"id": "fast for a younger child", "file": root / "class/quiet.wav", "grade": "6"},
    ]
    write_rows("class.csv", [row | {"name": row["id"], "text": KITE["text"]} for row in rows])
    scores = pipeline.score("class.csv", season="winter", cache=root / "cache", out="out")
    assert scores.in_order_of_need == ["no grade", "fast for a younger child", "fast", "silent"]
    listed = BeautifulSoup(Path("out/report.html").read_text(), "html.parser").select("tbody th a")
    assert [link.text for link in listed] == scores.in_order_of_need


def test_samples_in_memory_score_as_their_file_does(scored):
    kite, expected = decode.load(SAMPLE.parent / KITE["file"]), scored[1].loc["kite"]
    stereo = np.repeat(signal.resample_poly(kite, 3, 1)[:, None] * 20_000, 2, axis=1).astype(np.int16)
    with pipeline.LoadedScorer() as scorer:
        for samples, rate in ((kite, RATE), (stereo, 3 * RATE)):
            row = scorer.score(samples, rate, KITE["text"])
            assert row["wcpm"] == pytest.approx(expected["wcpm"], abs=1) and len(row["words"]) == 31
            assert row["fluency"] == pytest.approx(expected["fluency"], abs=0.1)
        assert scorer.score(np.zeros(RATE), RATE)["problem"].startswith("silent")
        with pytest.raises(OrfkitError, match="give numbers"):
            scorer.score(stereo.T, RATE)
