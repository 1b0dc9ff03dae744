"""One set of weights in several formats, and a hub cache that other programs have partly filled."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from corpora import orfkit, speech, write_corpus, write_wav
from safetensors.torch import load_file

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.encoders.hub import BASE_MODEL


def test_the_same_weights_as_bin_are_the_same_model(rated, tiny):
    folder = shutil.copytree(tiny, Path("bin").absolute())
    weights = load_file(folder / "model.safetensors")
    older_names = {
        name.replace("parametrizations.weight.original0", "weight_g"): w for name, w in weights.items()
    }
    older_names = {
        name.replace("parametrizations.weight.original1", "weight_v"): w for name, w in older_names.items()
    }
    torch.save(older_names, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    run, audio = pipeline.train(), write_wav("new.wav", speech(50))
    as_bin = pipeline.score(audio, scorer=run.path, model=folder, cache="other").table
    assert as_bin["fluency"].item() == pipeline.score(audio, scorer=run.path).table["fluency"].item()
    assert pipeline.extract(audio, model=folder).extracted == 1 and pipeline.info(verify=True)


@pytest.fixture
def hub_without_vocabulary(base_model):
    """The environment of a hub cache that holds the base model's weights and configuration only."""
    repository = Path("hub", f"models--{BASE_MODEL.replace('/', '--')}").absolute()
    (snapshot := repository / "snapshots" / base_model.folder.name).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(snapshot.name)
    for name in ("config.json", "model.safetensors", "preprocessor_config.json"):
        (snapshot / name).symlink_to((base_model.folder / name).resolve())
    return os.environ | {"HF_HUB_CACHE": str(repository.parent)}


def test_a_vocabulary_that_the_hub_cache_lacks_is_fetched_or_named(hub_without_vocabulary):
    command = ("extract", write_wav("a.wav", speech()), "--model", BASE_MODEL, "--no-egemaps")
    offline = orfkit(*command, env=hub_without_vocabulary | {"HF_HUB_OFFLINE": "1"})
    assert offline.returncode == 1 and "lacks the vocab.json" in offline.stderr
    online = orfkit(*command, env=hub_without_vocabulary)
    if "could not be downloaded" in online.stderr and not os.environ.get("CI"):
        pytest.skip("the hub cannot be reached")
    assert "|" in FeatureCache().contour("a", "log_probs").names and FeatureCache().problems == {}


def test_a_cache_made_without_the_vocabulary_is_put_right_once_it_is_there(tiny, tmp_path, caplog):
    folder = shutil.copytree(tiny, tmp_path / "model", ignore=shutil.ignore_patterns("vocab.json"))
    pipeline.extract(write_corpus(tmp_path), model=folder, egemaps=False)
    assert "no vocab.json" in caplog.text and len(FeatureCache().problems) == 4
    shutil.copy(tiny / "vocab.json", folder)
    shutil.rmtree("audio")
    assert (pipeline.extract().realigned, pipeline.extract().realigned) == (4, 0)
    cache = FeatureCache()
    assert cache.problems == {}
    assert cache.contour("0000", "log_probs").names == tuple(json.loads((tiny / "vocab.json").read_text()))
