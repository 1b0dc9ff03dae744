"""Reading along through the real model, the cache and the commands."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import parselmouth
import pytest
from corpora import RATE, edit_rows, orfkit, read_rows, write_corpus, write_rows, write_wav
from parselmouth.praat import call

from benchmarks.reading import sample_errors
from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline.audio import decode
from orfkit.pipeline.paths import SAMPLE
from orfkit.pipeline.reading.textgrid import read_words, write_textgrid

TRUTH = pd.read_csv(SAMPLE.with_name("words.csv"))
TEXTS = {row["id"]: row["text"] for row in read_rows(SAMPLE)}


def recording(id):
    return decode.load(SAMPLE.parent / "audio" / f"{id}.opus")


def test_the_samples_wcpm_and_word_starts_match_its_script(sample_cache):
    wcpm, start = sample_errors(FeatureCache(sample_cache))
    assert wcpm <= 3 and start <= 0.06
    assert FeatureCache(sample_cache).problems == {}


def test_silence_other_speech_a_skipped_line_and_the_wrong_passage(base_model):
    id = TRUTH.groupby("id")["status"].agg(lambda status: (status == "correct").mean()).idxmax()
    samples, starts = recording(id), (TRUTH[TRUTH["id"] == id]["start"] * RATE).astype(int).tolist()
    other = next(
        other for other in TEXTS if other.split("-")[0] != id.split("-")[0] and TEXTS[other] != TEXTS[id]
    )
    talk = recording(other)[: int(TRUTH[TRUTH["id"] == other]["end"].iloc[3] * RATE)]
    versions = {
        "plain": samples,
        "padded": np.r_[np.zeros(5 * RATE), samples, np.zeros(5 * RATE)],
        "talk": np.r_[talk, np.zeros(RATE // 2), samples],
        "skipped": np.r_[samples[: starts[8]], samples[starts[18] :]],
        "wrong": recording(other),
    }
    rows = [
        {"file": write_wav(f"{name}.wav", version), "text": TEXTS[id]} for name, version in versions.items()
    ]
    result = pipeline.extract(
        write_rows("m.csv", rows), model=base_model.folder, frames="none", egemaps=False
    )
    cache = FeatureCache()
    wcpm = cache.measures["wcpm"]
    assert wcpm[["padded", "talk"]].tolist() == pytest.approx([wcpm["plain"]] * 2, abs=1)
    np.testing.assert_allclose(cache.words("padded")["start"], cache.words("plain")["start"] + 5, atol=0.05)
    assert cache.words("skipped").query("status == 'omitted'").index.tolist() == list(range(8, 18))
    assert list(cache.problems) == ["wrong"] and np.isnan(wcpm["wrong"]) and "wrong passage" in str(result)


def test_a_word_vector_is_the_mean_over_the_word_and_the_pause_after_it(sample_cache):
    cache, id = FeatureCache(sample_cache), "reader01-kite"
    frames, spoken, grid = cache.frames(id, 7), cache.spoken(id), cache.times.loc[id]
    times = grid["frame_start"] + grid["frame_shift"] * np.arange(len(frames)) + 1e-9
    edges = [*spoken["start"], spoken["end"].iloc[-1]]
    expected = [frames[(times >= edges[i]) & (times < edges[i + 1])].mean(0) for i in range(len(spoken))]
    np.testing.assert_allclose(cache.word_vectors(id, 7), expected, atol=2e-3)


def test_correcting_a_text_realigns_that_recording_without_its_audio(sample_cache):
    shutil.copytree(sample_cache, "work/cache")
    manifest = Path(shutil.copytree(SAMPLE.parent, "corpus"), "ratings.csv")
    pipeline.extract(manifest)
    before, id = FeatureCache(), "reader01-kite"
    shutil.rmtree("corpus/audio")
    edit_rows(
        manifest, lambda i, row: {"text": row["text"].replace("barn", "elephant")} if row["id"] == id else {}
    )
    result, after = pipeline.extract(), FeatureCache()
    assert (result.extracted, result.realigned) == (0, 1)
    assert after.words(id).set_index("word")["status"]["elephant"] == "misread"
    assert after.measures.drop(id).equals(before.measures.drop(id))
    np.testing.assert_array_equal(after.word_vectors(id, 7)[:5], before.word_vectors(id, 7)[:5])

    Path("work/cache/frames").rename("server")
    edit_rows(manifest, lambda i, row: {"text": row["text"].replace("elephant", "giraffe")})
    assert pipeline.extract().realigned == 1 and "giraffe" in FeatureCache().words(id)["word"].tolist()
    with pytest.raises(OrfkitError, match="no word vectors"):
        FeatureCache().word_vectors(id, 7)
    Path("server").rename("work/cache/frames")
    assert pipeline.extract().realigned == 1 and len(FeatureCache().word_vectors(id, 7))


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_export_writes_tables_and_textgrids_that_praat_opens(sample_cache):
    (pipeline.export(cache=sample_cache, out="out").path / "textgrids/mine.TextGrid").touch()
    assert "wcpm" in orfkit("export", "--cache", sample_cache, "--out", "out").stdout
    assert Path("out/textgrids/mine.TextGrid").exists()
    words, measures = pd.read_csv("out/words.csv"), pd.read_csv("out/measures.csv")
    assert list(words)[:6] == ["id", "index", "word", "status", "start", "end"]
    assert words[["id", "index", "word"]].equals(TRUTH[["id", "index", "word"]])
    np.testing.assert_allclose(measures["wcpm"], FeatureCache(sample_cache).measures["wcpm"], rtol=1e-5)
    grid = parselmouth.read("out/textgrids/reader01-kite.TextGrid")
    for row in words.query("id == 'reader01-kite' and status != 'omitted'").itertuples():
        interval = [call(grid, "Get interval at time", tier, (row.start + row.end) / 2) for tier in (2, 3)]
        assert [call(grid, "Get label of interval", *pair) for pair in enumerate(interval, 2)] == [
            row.word,
            row.status,
        ]


def test_a_textgrid_keeps_any_label():
    words = [('“Zoë” "said"', 0.0, 0.5), ("=1", 0.5, 0.75), ("end", 1.0, 2.0)]
    write_textgrid(Path("é.TextGrid"), 2.0, {"phones": [], "words": words})
    assert read_words(Path("é.TextGrid")) == words


def test_a_model_with_no_ctc_head_takes_its_times_from_words_or_an_aligner(checkpoints, base_model, tmp_path):
    manifest, model = write_corpus(tmp_path, seconds=3), checkpoints["no-ctc"]
    assert "no word times" in str(pipeline.extract(manifest, model=model))
    assert (
        FeatureCache().measures["pitch_sd"].notna().all() and FeatureCache().measures["pauses"].isna().all()
    )

    write_textgrid(
        Path("0.TextGrid"), 3, {"words": [("One", 0.2, 0.6), ("[cough]", 0.6, 0.9), ("three", 1, 1.5)]}
    )
    Path("all.ctm").write_text("0001 A 0.2 0.4 one\n0001 A 1.0 0.5 three 0.9\n0002 A 0.1 0.2 two\n")
    words = ["0.TextGrid", "all.ctm", "all.ctm", ""]
    pipeline.extract(
        edit_rows(
            manifest,
            lambda i, row: {
                "id": ["../..", "0001", "0002", "x"][i],
                "text": "One 2 three.",
                "words": words[i],
            },
        )
    )
    for id in ("../..", "0001"):
        table = FeatureCache().words(id)
        assert table["status"].tolist() == ["correct", "omitted", "correct"] and table["start"][2] == 1
        assert FeatureCache().word_vectors(id, 24).shape == (2, 32)
    assert len(list((pipeline.export().path / "textgrids").iterdir())) == 4

    Path("all.ctm").write_text("0001 A 0.2 0.4 one\n0002 A 0.1 0.2 two\n")
    with pytest.raises(OrfkitError, match=r"'0001'.*Run `orfkit extract"):
        pipeline.export()
    Path("all.ctm").write_text("0001 A soon\n")
    with pytest.raises(OrfkitError, match=r"all\.ctm, line 1: not CTM"):
        pipeline.extract()
    Path("all.ctm").unlink()
    assert pipeline.extract().realigned == 0

    path = SAMPLE.parent / "audio/reader01-frog.opus"
    with pytest.raises(OrfkitError, match="no English CTC head"):
        pipeline.extract(path, cache="aligned", model=model, aligner=model)
    pipeline.extract(path, cache="aligned", model=model, aligner=base_model.folder)
    spoken = FeatureCache("aligned").spoken("reader01-frog")
    assert "small" in spoken["said"].tolist()
    assert FeatureCache("aligned").word_vectors("reader01-frog", 17).shape == (len(spoken), 32)


def test_an_absurdly_long_text_is_refused(tiny, tmp_path):
    manifest = edit_rows(write_corpus(tmp_path), lambda i, row: {"text": "a " * 10_001})
    with pytest.raises(OrfkitError, match="`text` of '0000' has more than 10,000 words"):
        pipeline.extract(manifest, model=tiny)


def test_texts_that_are_not_english_are_cached_and_trained_on_but_get_no_wcpm(rated):
    pipeline.extract(edit_rows(rated, lambda i, row: {"text": "Nina hizo una cometa con un mapa viejo."}))
    cache = FeatureCache()
    assert len(cache.problems) == 48 and cache.measures["wcpm"].isna().all()
    for head in ("vanilla", "fusion", "forest"):
        assert pipeline.train(head=head).evaluation.test["pearson"] > 0.5
    assert pipeline.probe().probing.table["p_c"].notna().any()
    assert pipeline.export().measures["problem"].str.contains("not English").all()
