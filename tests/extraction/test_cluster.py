"""`--scheduler`, with a real Dask scheduler and two worker processes on loopback."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from corpora import (
    assert_same_cache,
    edit_rows,
    read_rows,
    speech,
    wait_until,
    write_corpus,
    write_rows,
    write_wav,
)

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError


@pytest.fixture
def cluster(tmp_path):
    def launch(name, *arguments):
        with Path(f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
            processes.append(subprocess.Popen([*command, "--dashboard-address=127.0.0.1:0"], stderr=log))

    processes, contact = [], Path("scheduler.json")
    try:
        launch("scheduler", "scheduler", "--port=0", f"--scheduler-file={contact}")
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        for name in "ab":
            launch(name, "worker", address, "--nthreads=1", "--no-nanny", f"--local-directory={tmp_path}")
        wait_until(lambda: all("Registered to" in Path(f"{name}.log").read_text() for name in "ab"))
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_workers_load_the_model_once_and_one_may_die_midway(cluster, tiny, tmp_path):
    (address, (_, doomed, _)), manifest = cluster, write_corpus(tmp_path, speakers=12, each=4, seconds=4)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(pipeline.extract, manifest, model=tiny, scheduler=address)
        wait_until(lambda: running.done() or (list(Path("work").glob("cache/features/*.h5")) and loads("a")))
        assert not running.done(), running.result()
        doomed.kill()
        assert running.result(300).extracted == 48
    assert loads("a") == loads("b") == 1
    pipeline.extract(manifest, model=tiny, cache="calm")
    assert_same_cache("work/cache", "calm")

    # New texts and augmented copies go through the same runner.
    edit_rows(manifest, lambda i, row: {"text": "A new text." if i < 4 else ""})
    write_rows(manifest, read_rows(manifest)[:6])
    result = pipeline.extract(augment=1, scheduler=address)
    pipeline.extract(augment=1, cache="calm")
    assert (result.extracted, result.realigned, result.augmented) == (0, 4, 6)
    ours, theirs = FeatureCache(), FeatureCache("calm")
    assert ours.words("0000")["word"].tolist() == ["A", "new", "text."]
    np.testing.assert_array_equal(ours.descriptors("0005", 1).values, theirs.descriptors("0005", 1).values)


def test_score_goes_on_when_a_worker_dies(cluster, rated):
    (address, (_, doomed, _)), run = cluster, pipeline.train(head="fusion")
    manifest = write_rows("new.csv", [{"file": write_wav(f"new/{n}.wav", speech(n, 4))} for n in range(48)])
    with ThreadPoolExecutor() as pool:
        running = pool.submit(pipeline.score, manifest, scorer=run.path, scheduler=address)
        wait_until(
            lambda: running.done() or (list(Path("work").glob("score/caches/*/features/*.h5")) and loads("a"))
        )
        assert not running.done(), running.result()
        doomed.kill()
        table = running.result(300).table
    calm = pipeline.score(manifest, scorer=run.path, cache="calm", records=False, audio=False).table
    assert table["fluency"].count() > 24
    np.testing.assert_allclose(table["fluency"], calm["fluency"], atol=0.05)


def loads(name):
    return Path(f"{name}.log").read_text().count("orfkit loaded")


def test_a_bad_address_is_named(tiny, tmp_path):
    with pytest.raises(OrfkitError, match="--scheduler nowhere://: no Dask scheduler"):
        pipeline.extract(write_corpus(tmp_path), model=tiny, scheduler="nowhere://")
