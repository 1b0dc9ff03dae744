"""The tuned encoder against transformers in float32, one file at a time."""

import json
import shutil

import numpy as np
import pytest
import torch
from checkpoints import KINDS
from safetensors.torch import load_file, save_file
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC

from orfkit.cache import OrfkitError
from orfkit.pipeline.encoder import kernels
from orfkit.pipeline.encoder.checkpoint import BASE_MODEL, find_checkpoint
from orfkit.pipeline.encoder.encoder import Encoder

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
TOLERANCE = {"exact": 0.001, "fast": 0.025}


@pytest.fixture(params=[False, True][: 1 + torch.cpu._is_avx2_supported()], ids="onednn={}".format)
def route(request, monkeypatch):
    """Both routes through the kernels, whichever this processor would take."""
    monkeypatch.setattr(kernels, "ONEDNN", request.param)


def noise(*lengths):
    random = np.random.default_rng(0)
    return [(0.02 + random.normal(size=n) * np.linspace(0.01, 0.3, n)).astype(np.float32) for n in lengths]


@torch.inference_mode()
def reference(folder, waveforms):
    """For each waveform, (layers + 1, frames, dim) and the log-probabilities."""
    model, prepare = Wav2Vec2ForCTC.from_pretrained(folder), Wav2Vec2FeatureExtractor.from_pretrained(folder)
    results = []
    for waveform in waveforms:
        values = prepare(waveform, sampling_rate=16_000, return_tensors="pt").input_values
        output = model.wav2vec2(values, output_hidden_states=True)
        layers = torch.cat([*output.hidden_states[:-1], output.last_hidden_state])
        results.append((layers.numpy(), model.lm_head(layers[-1]).log_softmax(-1).numpy()))
    return results


def error(ours, theirs):
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("kind", KINDS)
def test_every_layer_of_24_matches_whatever_is_in_the_batch(checkpoints, kind, precision, device, route):
    waveforms = noise(100_000, 4000, 16_399, 16_400, 33_333)
    encoder = Encoder(find_checkpoint(str(checkpoints[kind])), precision, torch.device(device))
    expected, limit = reference(checkpoints[kind], waveforms), TOLERANCE[precision]
    for encodings in (encoder(waveforms, range(25)), [encoder([w], range(25))[0] for w in waveforms]):
        for encoding, (layers, log_probs) in zip(encodings, expected, strict=True):
            for number, layer in enumerate(layers):
                assert error(encoding.frames[number].decode(), layer) <= limit
                assert error(encoding.mean[number], layer.mean(0)) <= limit
                assert error(encoding.sd[number], layer.std(0)) <= limit
            if kind == "no-ctc":
                assert encoding.log_probs is None
            else:
                assert error(encoding.log_probs, log_probs) <= limit


@pytest.mark.parametrize("device", DEVICES)
def test_base_model_matches_on_speech(base_model, device):
    from corpora import speech

    waveforms = [
        speech(number, seconds) for number, seconds in zip(range(0, 48, 8), (2, 3, 4, 5, 8, 11), strict=True)
    ]
    expected = [layers for layers, _ in reference(base_model.folder, waveforms)]
    for precision, limit in TOLERANCE.items():
        encodings = Encoder(base_model, precision, torch.device(device))(waveforms, range(13))
        for layer in range(13):
            ours, theirs = [e.frames[layer].decode() for e in encodings], [e[layer] for e in expected]
            assert error(np.concatenate(ours), np.concatenate(theirs)) <= limit
            if precision == "exact":  # in bfloat16, single recordings stray further: docs/benchmarks.md
                assert max(map(error, ours, theirs)) <= limit


def test_ninety_seconds_go_in_one_pass_and_more_keep_every_frame(tiny):
    checkpoint, waveforms = find_checkpoint(str(tiny)), noise(90 * 16_000, 100 * 16_000 + 123)
    short, long = Encoder(checkpoint, "exact", CPU)(waveforms, [0, 2])
    (short_truth, _), (long_truth, _) = reference(tiny, waveforms)
    assert error(short.frames[2].values, short_truth[2]) < 1e-4
    assert error(long.frames[0].values, long_truth[0]) < 1e-4  # before attention, windows change nothing
    assert error(long.frames[2].values, long_truth[2]) < 0.2
    assert len(long.log_probs) == (len(waveforms[1]) - 400) // 320 + 1


def test_windows_quantised_apart_make_one_recording(tiny):
    checkpoint, waveforms = find_checkpoint(str(tiny)), noise(95 * 16_000)
    exact, fast = (Encoder(checkpoint, name, CPU)(waveforms, [2])[0].frames[2] for name in TOLERANCE)
    assert error(exact.decode(), fast.decode()) < TOLERANCE["fast"]


def test_running_out_of_memory_shrinks_the_batch_for_good(tiny):
    class Small(Encoder):
        """A device with room for three recordings."""

        def _packed(self, inputs, spans, frames):
            tried.append(len(inputs))
            if len(inputs) > 3:
                raise torch.OutOfMemoryError
            return super()._packed(inputs, spans, frames)

    checkpoint, waveforms, tried = find_checkpoint(str(tiny)), noise(*[8000] * 8), []
    small, expected = Small(checkpoint, "exact", CPU), Encoder(checkpoint, "exact", CPU)(waveforms, [])
    for _ in range(2):
        np.testing.assert_allclose(
            [e.mean for e in small(waveforms, [])], [e.mean for e in expected], atol=1e-5
        )
    assert tried == [8, 4, *[2] * 8]


def test_a_checkpoint_that_asks_for_no_normalising_gets_none(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints["pre-norm"], tmp_path / "raw")
    Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    checkpoint, waveforms = find_checkpoint(str(folder)), noise(8000)
    assert checkpoint.model.fingerprint != find_checkpoint(str(checkpoints["pre-norm"])).model.fingerprint
    assert (
        error(
            Encoder(checkpoint, "exact", CPU)(waveforms, [])[0].mean,
            reference(folder, waveforms)[0][0].mean(1),
        )
        < 1e-4
    )


def test_weights_in_pytorch_format_load(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "bin")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    means = [Encoder(find_checkpoint(str(f)), "exact", CPU)(noise(8000), [])[0].mean for f in (tiny, folder)]
    np.testing.assert_allclose(*means, atol=1e-6)


def test_missing_weights_are_refused_not_invented(tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "holed")
    weights = load_file(tiny / "model.safetensors")
    del weights["wav2vec2.encoder.layers.1.attention.q_proj.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(OrfkitError, match=r"missing.*q_proj"):
        Encoder(find_checkpoint(str(folder)), "fast", CPU)


def test_a_model_that_cannot_be_had_suggests_the_base_model(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for name in (str(tmp_path), str(tmp_path / "no/such/folder")):
        with pytest.raises(OrfkitError, match=BASE_MODEL):
            find_checkpoint(name)
