"""Crashes, full disks and damage, with real processes. Finished work is kept, and a rerun completes it."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from corpora import ORFKIT, assert_same_cache, orfkit, speech, wait_until, write_corpus, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError, buffer, writer
from orfkit.cache.index import Index

# The command line, with a shard for each batch where there would be one each half minute.
EAGER = "import orfkit.cache.buffer as b; b.SHARD_SECONDS = 0.1; from orfkit.pipeline.cli import main; main()"


@pytest.fixture(scope="module")
def calm(tmp_path_factory, tiny):
    """A manifest, and the cache of an undisturbed run."""
    folder = tmp_path_factory.mktemp("calm")
    pipeline.extract(write_corpus(folder, speakers=16, each=3, seconds=4), model=tiny, cache=folder / "cache")
    return folder / "ratings.csv", folder / "cache"


@pytest.fixture
def start(calm, tiny):
    processes = []

    def start():
        command = [sys.executable, "-c", EAGER, "extract", calm[0], "--model", tiny, "--jobs=1"]
        processes.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.stderr.close()


def shards(kind="*"):
    return sorted(Path("work/cache").glob(f"{kind}/*.h5"))


def stored():
    return len(FeatureCache()) if Path("work/cache/index.json").exists() else 0


def test_kills_at_random_moments_and_ctrl_c_lose_no_finished_work(calm, start):
    random, kept = np.random.default_rng(0), 0
    for stop in (signal.SIGKILL, signal.SIGKILL, signal.SIGINT):
        process, before = start(), len(shards())
        wait_until(lambda before=before: len(shards()) > before)
        workers = psutil.Process(process.pid).children(recursive=True)
        time.sleep(random.uniform(0, 0.1))
        # a terminal signals the whole group
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode != 0
        wait_until(
            lambda workers=workers: not any(w.is_running() and w.status() != "zombie" for w in workers)
        )
        assert kept <= (kept := stored())
    assert 0 < kept < 48 and "unfinished" in str(pipeline.info())
    assert 0 < pipeline.extract().extracted <= 48 - kept
    assert_same_cache("work/cache", calm[1])


def test_during_an_extraction_a_second_is_refused_and_training_goes_on(calm, start):
    process = start()
    wait_until(lambda: stored() >= 21)
    process.send_signal(signal.SIGSTOP)
    assert "another orfkit is writing" in orfkit("extract").stderr
    assert len(pipeline.train().evaluation.predictions) == stored() < 48
    process.send_signal(signal.SIGCONT)
    assert process.wait(120) == 0
    assert_same_cache("work/cache", calm[1])


def test_a_worker_that_crashes_in_native_code_costs_nothing(calm, start):
    process = start()
    wait_until(stored)
    (worker,) = (p for p in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(p.cmdline()))
    worker.send_signal(signal.SIGSEGV)
    assert process.wait(120) == 0
    assert_same_cache("work/cache", calm[1])


def test_a_full_disk_is_named_and_a_rerun_completes(calm, tiny):
    def fill():
        # room for the frames, but not the features
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000,) * 2)

    result = orfkit("extract", calm[0], "--model", tiny, preexec_fn=fill)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "work/cache/features" in result.stderr and "Make room on the disk" in result.stderr
    pipeline.extract(calm[0], model=tiny)
    assert_same_cache("work/cache", calm[1])


@pytest.mark.parametrize("command", ["score", "export", "train", "probe"])
def test_a_full_output_disk_is_named(rated, command):
    arguments = [command, "--out", "results"]
    if command == "score":
        arguments += [write_wav("a.wav", speech(seconds=8)), "--scorer", pipeline.train().path]
        assert orfkit(*arguments).returncode == 0  # Its cache is made while there is room.
        shutil.rmtree("results")
    result = orfkit(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000,) * 2))
    assert result.returncode == 1 and "Traceback" not in result.stderr
    first_written = "records.sqlite: " if command == "score" else "results: "
    assert first_written in result.stderr and "Make room on the disk" in result.stderr
    assert not Path("results").exists() and not list(Path().glob(".orfkit-*"))


@pytest.mark.parametrize("delay", [0, 0.3, 0.8, 1.4, 2.2])
def test_ctrl_c_at_start_up_stops_quietly(calm, tiny, delay):
    command = [ORFKIT, "extract", calm[0], "--model", tiny]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    # Python itself takes a moment to start, and orfkit's handler is in place before it loads NumPy.
    wait_until(lambda: any("numpy" in region.path for region in psutil.Process(process.pid).memory_maps()))
    time.sleep(delay)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130


def test_ctrl_c_inside_a_finaliser_is_not_lost():
    code = """
import signal, time
from orfkit.pipeline.cli.interrupts import stopping_on_ctrl_c

class Handle:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

with stopping_on_ctrl_c():
    Handle()
    time.sleep(30)
    print("went on")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=20)
    assert (result.returncode, result.stdout) == (130, "") and "Traceback" not in result.stderr


def test_scores_own_cache_repairs_a_damaged_index(rated):
    run, audio = pipeline.train(), write_wav("a.wav", speech())
    before = pipeline.score(audio, scorer=run.path).table
    (index,) = Path("work/score/caches").glob("*/index.json")
    index.write_bytes(index.read_bytes()[:100])
    assert pipeline.score(audio, scorer=run.path).table.equals(before)


def flip(path, at):
    """As a failing disk does: the file's times stay."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[at] ^= 4
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_bit_flipped_anywhere_is_never_read_as_features(rated):
    def everything():
        cache = FeatureCache()
        return [cache.pooled(1), cache.pooled_sd(2), cache.functionals, cache.contour("0007", "pitch").times]

    expected, (path,), noticed = everything(), shards("features"), 0
    places = np.random.default_rng(0).integers(path.stat().st_size, size=30)
    for at in [*places, *range(0, 4000, 97), path.read_bytes().index(expected[0][0].tobytes())]:
        flip(path, at)
        try:
            for ours, theirs in zip(everything(), expected, strict=True):
                np.testing.assert_array_equal(ours, theirs)
        except OrfkitError as error:
            noticed += f"{path.name}: damaged" in str(error)
        flip(path, at)
    assert noticed > 1


@pytest.mark.parametrize("kind", ["features", "frames", "readings"])
def test_verify_finds_damage_and_extract_repairs_it(rated, kind):
    shutil.copytree("work/cache", "before")
    (path,) = shards(kind)
    os.truncate(path, 5000) if kind == "frames" else flip(path, 5000)
    with pytest.raises(OrfkitError, match=f"{path.name}: damaged"):
        pipeline.info(verify=True)
    pipeline.extract()
    assert_same_cache("work/cache", "before")


def test_repair_deletes_nothing_that_it_cannot_recompute(rated):
    (path,), whole = shards("features"), shards("features")[0].read_bytes()
    flip(path, 5000)
    (rated.parent / "audio/0003.wav").unlink()
    with pytest.raises(OrfkitError, match="damaged"):
        pipeline.info(verify=True)
    assert list(pipeline.extract().contents.skipped) == ["0003"] and len(FeatureCache()) == 47
    with pytest.raises(OrfkitError, match=f"{path.name}: damaged; kept"):
        pipeline.info(verify=True)
    path.write_bytes(whole)
    assert pipeline.extract().extracted == 0 and len(FeatureCache()) == 48


def test_a_read_only_cache_trains_and_refuses_to_be_written(rated):
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    if drop and (not shutil.which("setpriv") or subprocess.run([*drop, "true"]).returncode):
        pytest.skip("root cannot give up its rights here")
    subprocess.run(["chmod", "-R", "a-w", "work/cache"], check=True)
    try:
        assert orfkit("train", "--frame-stack=4", "--layer=1", prefix=drop).returncode == 0
        error = orfkit("extract", prefix=drop).stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", "work/cache"], check=True)
    assert "work/cache" in error and "permissions" in error and "Traceback" not in error


def test_a_newer_format_is_refused_and_left_as_it_is(rated):
    path = Path("work/cache/index.json")
    path.write_text(newer := json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "Upgrade orfkit" in orfkit("extract").stderr and path.read_text() == newer
    with pytest.raises(OrfkitError, match="Upgrade orfkit"):
        pipeline.train()


def test_a_run_that_is_killed_while_it_is_written_leaves_the_earlier_one(rated):
    pipeline.train(out="run", layer=1)
    process = subprocess.Popen([sys.executable, "-c", EAGER, "train", "--layer=2", "--out=run"])
    wait_until(lambda: list(Path().glob(".orfkit-*")))
    process.kill()
    process.wait()
    settings = json.loads(Path("run/settings.json").read_text())
    assert settings["options"]["layer"] == 1 and all(Path("run", name).exists() for name in settings["files"])


def test_a_long_run_saves_its_index_rarely_and_a_crash_loses_no_shard(tiny, tmp_path, monkeypatch):
    manifest = write_corpus(tmp_path, speakers=4, each=3)
    monkeypatch.setattr(buffer, "SHARD_SECONDS", 0)
    monkeypatch.setattr(writer, "SAVING_SHARE", 1e-9)
    indexes = []
    save = Index.save

    def save_and_keep(index, folder):
        save(index, folder)
        indexes.append((folder / "index.json").read_bytes())

    monkeypatch.setattr(Index, "save", save_and_keep)
    pipeline.extract(manifest, model=tiny, egemaps=False)
    assert len(indexes) < 6 < len(list(Path("work/cache/features").iterdir()))
    Path("work/cache/index.json").write_bytes(indexes[0])  # A crash would have left this one.
    assert pipeline.extract(manifest).extracted == 0 and len(FeatureCache()) == 12
