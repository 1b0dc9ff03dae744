"""The stored version of the measures must change whenever their output does, or caches would mix two kinds.

After raising `MEASURES_VERSION`, run this file's test once with `ORFKIT_RECORD=1` to record the new outputs.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from corpora import RATE, read_rows, write_rows, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.audio import decode
from orfkit.pipeline.paths import SAMPLE
from orfkit.pipeline.reading.version import reading_version

RECORDED = Path(__file__).with_name("sample_measures.json")


def outputs_on_the_sample(model):
    """Float32 makes them the same on any processor. Two edited readings reach the rules for pauses and stops."""
    rows = [
        {"id": r["id"], "file": SAMPLE.parent / r["file"], "text": r["text"]} for r in read_rows(SAMPLE)[::6]
    ]
    samples, quiet = decode.load(rows[0]["file"]), np.random.default_rng(0).normal(0, 0.001, 4 * RATE)
    edits = {"stops": np.r_[quiet, samples[: 3 * RATE], quiet], "waits": np.insert(samples, 5 * RATE, quiet)}
    rows += [rows[0] | {"id": id, "file": write_wav(f"{id}.wav", edited)} for id, edited in edits.items()]
    pipeline.extract(write_rows("m.csv", rows), model=model, precision="exact", frames="none", egemaps=False)
    cache = FeatureCache()
    numbers = cache.measures.join(cache.times[["start", "end"]]).round(4)
    return {
        id: numbers.loc[id].dropna().to_dict() | {"statuses": " ".join(cache.words(id)["status"])}
        for id in cache.ids
    }


def test_the_outputs_change_only_with_the_version(base_model):
    outputs = outputs_on_the_sample(base_model.folder)
    recorded = json.loads(RECORDED.read_text())
    if recorded["version"] != reading_version():
        assert os.environ.get("ORFKIT_RECORD"), "the version is new: record its outputs with ORFKIT_RECORD=1"
        RECORDED.write_text(json.dumps({"version": reading_version(), "outputs": outputs}, indent=0) + "\n")
        return
    for id, expected in recorded["outputs"].items():
        assert outputs[id].pop("statuses") == expected.pop("statuses"), "raise MEASURES_VERSION"
        assert outputs[id] == pytest.approx(expected, rel=2e-3, abs=2e-3), "raise MEASURES_VERSION"
