import os
import shutil
import signal
from pathlib import Path

import pytest
from checkpoints import KINDS, save_checkpoint
from hypothesis import settings

from orfkit import pipeline
from orfkit.cache import OrfkitError
from orfkit.heads.training.threads import cpu_threads
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.paths import SAMPLE

# A shell starts background jobs with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Default paths such as work/cache stay out of the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def one_thread():
    """As in real training. Tiny products shared among threads crawl on a busy machine."""
    with cpu_threads(1):
        yield


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    return {kind: save_checkpoint(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A checkpoint of two layers."""
    return save_checkpoint(tmp_path_factory.mktemp("tiny"), "group-norm", layers=2)


def downloaded(name):
    try:
        return find_checkpoint(name)
    except OrfkitError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def base_model():
    return downloaded(BASE_MODEL)


@pytest.fixture(scope="session")
def listener():
    return downloaded("listener")


@pytest.fixture(scope="session")
def whisper():
    return downloaded("openai/whisper-tiny")


@pytest.fixture(scope="session")
def sample_cache(tmp_path_factory, base_model):
    """The bundled sample through the base model. Tests only read it."""
    folder = tmp_path_factory.mktemp("sample") / "cache"
    pipeline.extract(SAMPLE, cache=folder, model=BASE_MODEL)
    return folder


@pytest.fixture(scope="session")
def _rated(tmp_path_factory, tiny):
    from corpora import write_corpus

    folder = tmp_path_factory.mktemp("rated")
    pipeline.extract(write_corpus(folder, speakers=12, each=4), cache=folder / "cache", model=tiny)
    return folder


@pytest.fixture
def rated(_rated, tmp_path):
    """The test's own copy of a small rated corpus, extracted into the default cache. Gives its manifest."""
    shutil.copytree(_rated, tmp_path / "corpus")
    Path("work").mkdir()
    shutil.move(tmp_path / "corpus/cache", "work/cache")
    pipeline.extract(tmp_path / "corpus/ratings.csv")
    return tmp_path / "corpus/ratings.csv"
