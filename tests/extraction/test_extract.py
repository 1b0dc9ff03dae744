import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from checkpoints import save_checkpoint
from corpora import (
    RATE,
    edit_rows,
    encode,
    orfkit,
    read_rows,
    speech,
    write_corpus,
    write_rows,
    write_wav,
)

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError, buffer
from orfkit.cache.listing import AudioFile
from orfkit.pipeline.extraction.audio_identity import Recording
from orfkit.pipeline.extraction.disk_space import check_disk
from orfkit.pipeline.extraction.plan import EncodeTask, plan_copies, plan_encoding, plan_readings
from orfkit.pipeline.reading.annotation import Annotation


def shards(kind="*", cache="work/cache"):
    return sorted(Path(cache).glob(f"{kind}/*.h5"))


@pytest.fixture
def manifest(tmp_path, tiny):
    path = write_corpus(tmp_path / "corpus")
    assert pipeline.extract(path, model=tiny).extracted == 4
    return path


def test_the_reader_keeps_the_contract(manifest):
    cache = FeatureCache("work/cache")
    assert cache.ids == ["0000", "0001", "0002", "0003"] == list(cache.table.index)
    frames, times = cache.frames("0001", layer=2), cache.times.loc["0001"]
    assert frames.dtype == cache.pooled(layer=2).dtype == np.float32
    assert frames.shape == ((round((times["end"] - times["start"]) * RATE) - 400) // 320 + 1, 32)
    np.testing.assert_allclose(cache.pooled(2)[1], frames.mean(0), atol=0.005)
    np.testing.assert_allclose(cache.pooled_sd(2)[1], frames.std(0), atol=0.005)
    log_probs = cache.contour("0001", "log_probs")
    assert log_probs.names[:5] == ("<pad>", "<s>", "</s>", "<unk>", "|")
    np.testing.assert_allclose(np.exp(log_probs.values).sum(1), np.ones(len(frames)), rtol=1e-5)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cache)).pooled(0), cache.pooled(0))
    with pytest.raises(OrfkitError, match="ids are strings"):
        cache.frames(1, 2)


def test_plain_h5py_reads_the_documented_schema(manifest):
    key = json.loads(Path("work/cache/index.json").read_text())["keys"]["0002"]
    with h5py.File(shards("frames")[0]) as shard:
        row = list(shard["keys"]).index(key.encode())
        first, last = shard["offsets"][row : row + 2]
        layer = shard["layers/1"]
        frames = layer["values"][first:last] * layer["scale"][row] + layer["offset"][row]
    np.testing.assert_array_equal(frames, FeatureCache().frames("0002", 1))


def test_times_refer_to_the_original_file(tiny):
    write_wav("in/plain.wav", np.r_[np.zeros(RATE), speech(), np.zeros(RATE)])
    write_wav("in/padded.wav", np.r_[np.zeros(6 * RATE), speech(), np.zeros(4 * RATE)])
    pipeline.extract("in", model=tiny)
    cache = FeatureCache()
    assert cache.times["duration"].to_dict() == {"padded": 13, "plain": 5}
    np.testing.assert_allclose(cache.pooled(2)[0], cache.pooled(2)[1], atol=1e-3)
    for name in ("pitch", "intensity", "bands", "egemaps", "log_probs"):
        np.testing.assert_allclose(
            cache.contour("padded", name).times, cache.contour("plain", name).times + 5
        )


def test_a_rerun_does_only_what_changed(manifest):
    before, folder = FeatureCache().pooled(1), manifest.parent
    assert pipeline.extract().extracted == 0
    (folder / "audio/0000.wav").rename(folder / "audio/renamed.wav")
    edit_rows(manifest, lambda i, row: {"file": "audio/renamed.wav"} if i == 0 else {})
    assert pipeline.extract().extracted == 0

    changed = folder / "audio/0001.wav"
    status = changed.stat()
    write_wav(changed, speech(9, 1.001))
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed.stat().st_size == status.st_size
    assert pipeline.extract().extracted == 1
    assert (FeatureCache().pooled(1) != before).any(axis=1).tolist() == [False, True, False, False]


def test_with_nothing_to_do_torch_is_not_even_imported(manifest):
    code = (
        "import sys; from orfkit.pipeline import extract; print(extract().extracted, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["0", "False"]


def test_features_outlive_their_audio_and_their_row(manifest, tmp_path):
    before, rows = FeatureCache().pooled(1), read_rows(manifest)
    shutil.rmtree(manifest.parent / "audio")
    pipeline.extract(write_rows(manifest, rows[:2]))
    assert FeatureCache().ids == ["0000", "0001"]
    pipeline.extract(write_rows(manifest, rows))
    pipeline.extract(manifest.parent.rename(tmp_path / "moved") / manifest.name)
    np.testing.assert_array_equal(FeatureCache().pooled(1), before)


def test_another_corpus_with_the_same_names_inherits_nothing(manifest):
    Path("other").mkdir()
    with pytest.raises(OrfkitError, match=r"audio/0000\.wav: not found"):
        pipeline.extract(shutil.copy(manifest, "other"))
    assert FeatureCache().listing.source == str(manifest)


def test_unusable_files_are_skipped_and_fail_the_run_only_if_all_are(tiny):
    write_wav("in/muted.wav", np.zeros(RATE))
    Path("in/empty.wav").touch()
    result = orfkit("extract", "in", "--model", tiny)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "muted.wav: silent" in result.stderr and "empty.wav: empty" in result.stderr
    write_wav("in/good.wav", speech())
    result = orfkit("extract", "in", "--model", tiny)
    assert result.returncode == 0 and "left" in result.stderr
    assert "muted.wav: silent" in result.stdout and "empty.wav: empty" in orfkit("info").stdout
    assert FeatureCache().ids == ["good"]


def test_models_and_settings_never_mix(manifest, tmp_path):
    other = save_checkpoint(tmp_path / "other", "group-norm", layers=2, seed=1)
    for option in ({"model": other}, {"precision": "exact"}, {"trim": False}, {"egemaps": False}):
        with pytest.raises(OrfkitError, match="never mix"):
            pipeline.extract(manifest, **option)


def test_frames_can_be_added_later_left_behind_and_brought_back(tiny, tmp_path):
    pipeline.extract(write_corpus(tmp_path), model=tiny, frames="none", precision="exact", egemaps=False)
    features = shards("features")
    with pytest.raises(OrfkitError, match="--frames 2"):
        FeatureCache().frames("0000", 2)
    assert "layers 2" in str(pipeline.extract(frames="2"))
    assert shards("features") == features
    frames = FeatureCache().frames("0000", 2)
    np.testing.assert_allclose(frames.mean(0), FeatureCache().pooled(2)[0], atol=1e-5)

    Path("work/cache/frames").rename("server")
    with pytest.raises(OrfkitError, match="Copy the cache's frames/"):
        FeatureCache().frames("0000", 2)
    assert pipeline.extract(frames="none").extracted == 0
    Path("server").rename("work/cache/frames")
    np.testing.assert_array_equal(FeatureCache().frames("0000", 2), frames)


def test_a_refusal_for_space_sizes_each_choice_of_frames(manifest):
    task = EncodeTask(AudioFile("", "", "", "", ""), 1e12, True, (0, 1, 2), {}, True)
    with pytest.raises(OrfkitError, match=r"(?s)free.*--frames all: \d.*--frames 1 .*--frames none: \d"):
        check_disk(FeatureCache().catalog, [task], copies=0)


def test_planning_needs_no_audio_and_changes_nothing(manifest):
    shutil.rmtree(manifest.parent / "audio")
    catalog, before = FeatureCache().catalog, Path("work/cache/index.json").read_bytes()
    known, new = catalog.files[0], catalog.files[0]._replace(key="f" * 32)
    recordings = [Recording(file, {f"{file.key}-other": Annotation("A new text.")}) for file in (known, new)]
    for _ in range(2):
        assert [(task.file, task.frames) for task in plan_encoding(recordings, catalog, [1], True)] == [
            (new, (1,))
        ]
        assert [task.file for task in plan_readings(recordings, catalog, True)] == [known]
        assert [(task.file, task.numbers) for task in plan_copies(recordings, catalog, 2)] == [
            (known, [1, 2])
        ]
    assert Path("work/cache/index.json").read_bytes() == before


def test_a_lost_index_is_rebuilt_from_the_shards(manifest, tiny):
    Path("work/cache/index.json").unlink()
    assert pipeline.extract(manifest, model=tiny).extracted == 0
    assert len(FeatureCache()) == 4


def test_a_long_recording_keeps_every_frame_in_shards_of_one_layer(tiny, monkeypatch):
    monkeypatch.setattr(buffer, "LONG_BYTES", 100_000)
    pipeline.extract(
        write_wav("long.wav", np.resize(speech(), 95 * RATE)), model=tiny, trim=False, egemaps=False
    )
    cache = FeatureCache()
    frames = cache.frames("long", 2)
    assert len(frames) == len(cache.contour("long", "log_probs").values) == (95 * RATE - 400) // 320 + 1
    np.testing.assert_allclose(
        [frames.mean(0), frames.std(0)], [cache.pooled(2)[0], cache.pooled_sd(2)[0]], atol=0.005
    )
    assert len(shards("frames")) == 3


def test_one_recording_under_two_speakers_is_reported_even_as_another_kind_of_file(tiny, caplog):
    files = [write_wav(f"{number}.wav", speech(number, 4)) for number in range(0, 48, 6)]
    files += [shutil.copy("0.wav", "copy.wav"), encode("lossy.mp3", speech(6, 4), "libmp3lame")]
    manifest = write_rows("m.csv", [{"file": file, "speaker": f"s{i}"} for i, file in enumerate(files)])
    assert "0 (s0) and copy (s8)" in str(pipeline.extract(manifest, model=tiny, egemaps=False))
    assert [m.split(" sound")[0] for m in caplog.messages if "sound like one" in m] == ["'6' and 'lossy'"]
