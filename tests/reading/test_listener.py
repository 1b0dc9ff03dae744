"""The shipped listener and its judge, on the bundled sample."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from corpora import RATE, edit_rows, read_rows, write_rows, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.heads.head import Options
from orfkit.heads.models.fusion import Fusion
from orfkit.pipeline.audio import decode, noise
from orfkit.pipeline.paths import SAMPLE

(KITE,) = (row for row in read_rows(SAMPLE) if row["id"] == "reader10-kite")
AUDIO = SAMPLE.parent / KITE["file"]
OPTIONS = {"frames": "none", "egemaps": False}


@pytest.fixture
def manifest(listener):
    return write_rows(
        "m.csv", [{"id": "kite", "file": shutil.copy(AUDIO, "kite.opus"), "text": KITE["text"]}]
    )


def test_near_miscues_are_caught_from_the_cache_with_the_audio_gone(manifest):
    pipeline.extract(manifest, model="listener", **OPTIONS)
    before = FeatureCache().words("kite")
    Path("kite.opus").unlink()
    text = KITE["text"].replace("kite", "kites").replace("hard", "card").replace("with", "for")
    assert pipeline.extract(edit_rows(manifest, lambda i, row: {"text": text})).realigned == 1
    after = FeatureCache().words("kite")
    changed = after[after["status"] != before["status"]]
    assert changed["word"].tolist() == ["kites", "card", "for"]
    assert changed["said"].tolist()[1:] == ["hard", "with"]


def test_as_an_aligner_it_leaves_the_letter_measures_to_the_model(manifest, base_model):
    pipeline.extract(manifest, cache="alone", model=base_model.folder, **OPTIONS)
    pipeline.extract(manifest, cache="both", model=base_model.folder, aligner="listener", **OPTIONS)
    assert FeatureCache("alone").aligner_layers == 0 and FeatureCache("both").aligner_pooled_sd(12).shape == (
        1,
        768,
    )
    assert list(Fusion(Options("fusion")).inputs(FeatureCache("both")).layers) == ["", "listener."]
    alone, both = (FeatureCache(name).measures for name in ("alone", "both"))
    assert alone.filter(like="listener_").isna().all(axis=None) and both.filter(like="listener_").notna().all(
        axis=None
    )
    np.testing.assert_allclose(
        both.filter(regex="^letter_|^word_conf"), alone.filter(regex="^letter_|^word_conf"), rtol=0.02
    )


def test_it_follows_the_texts_of_a_model_with_no_ctc_head(manifest, checkpoints):
    pipeline.extract(manifest, model=checkpoints["no-ctc"], **OPTIONS)
    assert (
        FeatureCache().catalog.aligner == "listener"
        and FeatureCache().measures["percent_correct"].item() > 90
    )


def test_a_window_does_not_depend_on_what_is_said_later(listener):
    samples = np.resize(decode.load(AUDIO), 20 * RATE)
    write_wav("class/short.wav", samples[: 16 * RATE])
    write_wav("class/long.wav", samples)
    pipeline.extract("class", model="listener", trim=False, precision="exact", **OPTIONS)
    short, long = (FeatureCache().contour(id, "phones").values[: 14 * 50] for id in ("short", "long"))
    np.testing.assert_allclose(np.exp(short), np.exp(long), atol=1e-3)


def test_loud_babble_widens_the_interval_and_is_a_reason_to_listen(listener):
    samples, random = decode.load(AUDIO), np.random.default_rng(0)
    talkers = [decode.load(SAMPLE.parent / row["file"]) for row in read_rows(SAMPLE)[1:40:5]]
    babble = noise.babble(talkers, len(samples), random)
    for snr in (40, 3):
        write_wav(f"class/{snr}.wav", noise.add_noise(samples, babble, snr) / 2)
    Path("kite.txt").write_text(KITE["text"])
    table = pipeline.score("class", text="kite.txt").table.set_index("id")
    width = table["wcpm_high"] - table["wcpm_low"]
    assert (
        table["listen"]["40"] == ""
        and "too much noise" in table["listen"]["3"]
        and width["3"] > 2 * width["40"]
    )
