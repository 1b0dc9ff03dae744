"""What the cache holds equals what openSMILE and Praat give by themselves."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import opensmile
import parselmouth
import pytest
import soundfile
from corpora import RATE, speech, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache
from orfkit.pipeline.audio import egemaps, prosody


def test_cached_values_equal_the_libraries_own(tiny, tmp_path):
    path = write_wav(tmp_path / "Zoë.wav", speech(seconds=12))
    pipeline.extract(path, model=tiny, trim=False)
    cache, (samples, _) = FeatureCache(), soundfile.read(path, dtype="float32")

    def smile(level):
        return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level).process_signal(samples, RATE)

    descriptors, functionals = smile("lld"), smile("func")
    assert cache.contour("Zoë", "egemaps").names == tuple(descriptors.columns)
    np.testing.assert_array_equal(cache.contour("Zoë", "egemaps").values, descriptors)
    assert list(cache.functionals.columns) == list(functionals.columns) and functionals.shape == (1, 88)
    np.testing.assert_array_equal(cache.functionals, functionals)

    sound = parselmouth.Sound(samples.astype(float), RATE)
    pitch, intensity = sound.to_pitch(0.01, 75, 800), sound.to_intensity(100, 0.01)
    ours = cache.contour("Zoë", "pitch")
    np.testing.assert_allclose(np.nan_to_num(ours["hz"]), pitch.selected_array["frequency"], rtol=1e-6)
    np.testing.assert_allclose(ours.times, pitch.xs())
    assert np.isnan(ours["hz"]).any() and not (ours["hz"] == 0).any()
    np.testing.assert_allclose(cache.contour("Zoë", "intensity")["db"], intensity.values[0], rtol=1e-6)
    np.testing.assert_allclose(cache.contour("Zoë", "intensity").times, intensity.xs())


def sine(hertz, level=0.5):
    return (level * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)).astype(np.float32)


@pytest.mark.parametrize("hertz", [80, 700])
def test_pitch_covers_low_voices_and_a_childs_highest(hertz):
    assert np.nanmedian(prosody.prosody(sine(hertz), 0)["pitch"]["hz"]) == pytest.approx(hertz, rel=0.01)


@pytest.mark.parametrize(("band", "hertz"), list(enumerate([250, 1000, 3000, 6000])))
def test_a_tone_falls_in_its_band_at_praats_level(band, hertz):
    contours = prosody.prosody(sine(hertz), 0)
    levels = contours["bands"].values.mean(axis=0)
    assert levels[band] == pytest.approx(contours["intensity"].values.mean(), abs=0.1)
    assert levels[band] > np.delete(levels, band).max() + 30


def test_full_scale_does_not_wrap_round():
    square = np.sign(sine(200))
    levels = [egemaps.egemaps(square * gain, 0)[1]["alphaRatioV_sma3nz_amean"] for gain in (1, 0.999)]
    assert levels[0] == pytest.approx(levels[1], abs=0.01)


def test_opensmile_runs_from_a_folder_with_an_accent_in_its_name(tmp_path):
    shutil.copytree(Path(opensmile.__file__).parent, tmp_path / "José/opensmile")
    code = (
        "import numpy, opensmile; from orfkit.pipeline.audio.egemaps import egemaps; "
        "print(opensmile.__file__, len(egemaps(numpy.ones(8000, 'f'), 0)[1]))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "José")}
    output = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert "José" in output and output.split()[-1] == "88"


def test_opensmiles_public_route_gives_what_the_private_one_does(monkeypatch):
    samples = np.r_[speech(), np.ones(100, np.float32)]
    private, private_functionals = egemaps.egemaps(samples, 0)
    monkeypatch.setitem(sys.modules, "opensmile.core.lib", None)
    public, public_functionals = egemaps.egemaps(samples, 0)
    np.testing.assert_array_equal(public.values, private.values)
    assert public.names == private.names and public_functionals == private_functionals
