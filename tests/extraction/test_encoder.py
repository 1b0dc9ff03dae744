"""The tuned encoder against transformers in float32, one file at a time."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from checkpoints import KINDS, RELATIVES, save_checkpoint
from corpora import speech, wait_until, write_corpus
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCTC, Wav2Vec2FeatureExtractor, WhisperFeatureExtractor, WhisperModel

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline import devices
from orfkit.pipeline.devices import cpu_has_bfloat16
from orfkit.pipeline.encoders import encoder as encoder_module
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.encoders.encoder import Encoder
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.encoders.shared_batches import SHARED_SECONDS, SharedBatches
from orfkit.pipeline.encoders.tuned import kernels, wav2vec2_stem
from orfkit.pipeline.encoders.tuned.transformer import TunedNetwork

CPU = torch.device("cpu")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
TOLERANCE = {"exact": 0.001, "fast": 0.025}


@pytest.fixture(
    params=[False, True] if torch.backends.cpu.get_cpu_capability().startswith("AVX") else [False],
    ids="onednn={}".format,
)
def route(request, monkeypatch):
    """Both routes through the kernels, whichever this processor would take."""
    monkeypatch.setattr(kernels, "PREFER_ONEDNN", request.param)


def noise(*lengths):
    random = np.random.default_rng(0)
    return [(0.02 + random.normal(size=n) * np.linspace(0.01, 0.3, n)).astype(np.float32) for n in lengths]


@torch.inference_mode()
def reference(folder, waveforms):
    """For each waveform, (layers + 1, frames, dim) and the log-probabilities."""
    model, prepare = AutoModelForCTC.from_pretrained(folder), Wav2Vec2FeatureExtractor.from_pretrained(folder)
    results = []
    for waveform in waveforms:
        values = prepare(waveform, sampling_rate=16_000, return_tensors="pt").input_values
        output = model.base_model(values, output_hidden_states=True)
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
                assert not encoding.contours
            else:
                assert error(encoding.contours["log_probs"], log_probs) <= limit


@pytest.mark.parametrize("device", DEVICES)
def test_base_model_matches_on_speech(base_model, device):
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


@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "plain"])
@pytest.mark.parametrize("kind", [*RELATIVES, "no-ctc", "group-norm"])
def test_each_family_matches_transformers(tmp_path, kind, tuned):
    folder, waveforms = save_checkpoint(tmp_path / kind, kind, layers=3), noise(40_000, 4000, 16_399)
    checkpoint = find_checkpoint(str(folder))
    encoder, has_head = Encoder(checkpoint, "exact", CPU, tuned=tuned), (folder / "vocab.json").exists()
    assert isinstance(encoder.network, TunedNetwork) == (tuned and "wavlm" not in kind)
    assert checkpoint.spells_english == has_head
    for encoding, (layers, log_probs) in zip(
        encoder(waveforms, range(4)), reference(folder, waveforms), strict=True
    ):
        assert max(error(encoding.frames[n].values, layer) for n, layer in enumerate(layers)) < 1e-4
        assert error(encoding.contours["log_probs"], log_probs) < 1e-4 if has_head else not encoding.contours


@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "plain"])
def test_whisper_matches_transformers_on_speech(whisper, tuned):
    model, prepare = (
        WhisperModel.from_pretrained(whisper.folder),
        WhisperFeatureExtractor.from_pretrained(whisper.folder),
    )
    waveforms = [speech(0, 3), np.resize(speech(1, 10), 30 * 16_000)]
    encodings = Encoder(whisper, "exact", CPU, tuned=tuned)(waveforms, range(5))
    for waveform, encoding in zip(waveforms, encodings, strict=True):
        with torch.inference_mode():
            features = prepare(waveform, sampling_rate=16_000, return_tensors="pt").input_features
            output = model.encoder(features, output_hidden_states=True)
        layers = torch.cat([*output.hidden_states[:-1], output.last_hidden_state])[
            :, : len(waveform) // 320
        ].numpy()
        assert max(error(encoding.frames[n].values, layer) for n, layer in enumerate(layers)) < 1e-3
        assert error(encoding.mean, layers.mean(1)) < 1e-3 and not encoding.contours


def test_whisper_keeps_every_frame_of_a_long_recording_in_its_place(whisper):
    part, encoder = speech(2, 10), Encoder(whisper, "exact", CPU)
    long, alone = encoder([np.tile(part, 7)[:-100], part], [0, 4])
    positions = encoder.network.stem.positions.numpy()
    assert len(long.frames[4].values) == 7 * 500
    # Less its position in the window, layer 0 depends only on the audio round each frame.
    last_window_starts = round(3500 * 2 / 3) - 100
    ours = long.frames[0].values[3010:3490] - positions[3010 - last_window_starts :][:480]
    assert error(ours, alone.frames[0].values[10:490] - positions[10:490]) < 1e-3


def test_the_commands_work_on_whispers_layers(whisper, tmp_path):
    pipeline.extract(write_corpus(tmp_path, speakers=8, each=3), model=whisper.model.name, frames="4")
    assert pipeline.train(layer=1).evaluation.test["pearson"] > 0.5
    assert (
        len(pipeline.sweep(layer="1,mean").table) == 2 and pipeline.probe().probing.table["p_c"].notna().any()
    )
    assert FeatureCache().frames("0000", 4).shape[1] == 384


@pytest.fixture
def with_bfloat16(monkeypatch):
    """Every processor can compute in bfloat16, if slowly, so `fast` is told that this one is quick at it."""
    monkeypatch.setattr(encoder_module, "fast_dtype", lambda device: torch.bfloat16)


@pytest.fixture
def badly_scaled(tmp_path):
    """A model whose fourth block adds one large number to every key. Attention cancels it, but rounding does not."""
    folder = save_checkpoint(tmp_path / "model", "group-norm", layers=8)
    weights = load_file(folder / "model.safetensors")
    for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
        weights[f"wav2vec2.encoder.layers.3.attention.{name}.weight"] *= 3
    weights["wav2vec2.encoder.layers.3.attention.k_proj.bias"] += 1000
    save_file(weights, folder / "model.safetensors")
    return folder


def test_fast_keeps_a_badly_scaled_block_in_float32(badly_scaled, with_bfloat16):
    checkpoint, waveforms = find_checkpoint(str(badly_scaled)), [speech(5, 4)]
    ((truth, _),) = reference(badly_scaled, waveforms)
    checked, unchecked = Encoder(checkpoint, "fast", CPU), Encoder(checkpoint, "fast", CPU, float32_parts=[])
    assert checked.float32_parts == [4]
    assert error(checked(waveforms, [8])[0].frames[8].decode(), truth[8]) < TOLERANCE["fast"]
    assert error(unchecked(waveforms, [8])[0].frames[8].decode(), truth[8]) > 2 * TOLERANCE["fast"]


def test_a_cache_keeps_its_choice_of_float32_parts(badly_scaled, with_bfloat16, tmp_path):
    manifest = write_corpus(tmp_path / "corpus")
    assert "layers 4" in str(pipeline.extract(manifest, model=badly_scaled, egemaps=False))
    assert FeatureCache().catalog.float32_parts == [[4]]
    index = Path("work/cache/index.json")
    index.write_text(index.read_text().replace('"float32_parts": [[4]]', '"float32_parts": [[2, 4]]'))
    assert pipeline.extract(write_corpus(tmp_path / "more", seconds=2)).extracted == 4
    assert FeatureCache().catalog.float32_parts == [[2, 4]]


def test_torchs_public_and_private_calls_agree_on_bfloat16(monkeypatch):
    public = cpu_has_bfloat16()
    older_torch = SimpleNamespace(_is_avx512_bf16_supported=torch.cpu._is_avx512_bf16_supported)
    monkeypatch.setattr(torch, "cpu", older_torch)
    assert cpu_has_bfloat16() == public


def test_ninety_seconds_go_in_one_pass_and_more_keep_every_frame(tiny):
    checkpoint, waveforms = find_checkpoint(str(tiny)), noise(90 * 16_000, 100 * 16_000 + 123)
    short, long = Encoder(checkpoint, "exact", CPU)(waveforms, [0, 2])
    (short_truth, _), (long_truth, _) = reference(tiny, waveforms)
    assert error(short.frames[2].values, short_truth[2]) < 1e-4
    assert error(long.frames[0].values, long_truth[0]) < 1e-4  # before attention, windows change nothing
    assert error(long.frames[2].values, long_truth[2]) < 0.2
    assert len(long.contours["log_probs"]) == (len(waveforms[1]) - 400) // 320 + 1


def test_windows_quantised_apart_make_one_recording(tiny):
    checkpoint, waveforms = find_checkpoint(str(tiny)), noise(95 * 16_000)
    exact, fast = (Encoder(checkpoint, name, CPU)(waveforms, [2])[0].frames[2] for name in TOLERANCE)
    assert error(exact.decode(), fast.decode()) < TOLERANCE["fast"]


def test_running_out_of_memory_shrinks_the_batch_for_good(tiny):
    class Small(Encoder):
        """A device with room for three recordings."""

        def _encode(self, inputs, *others):
            tried.append(len(inputs))
            if len(inputs) > 3:
                raise torch.OutOfMemoryError
            return super()._encode(inputs, *others)

    checkpoint, waveforms, tried = find_checkpoint(str(tiny)), noise(*[8000] * 8), []
    small, expected = Small(checkpoint, "exact", CPU), Encoder(checkpoint, "exact", CPU)(waveforms, [])
    for _ in range(2):
        np.testing.assert_allclose(
            [e.mean for e in small(waveforms, [])], [e.mean for e in expected], atol=1e-5
        )
    assert tried == [8, 4, *[2] * 8]


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """The route that a GPU takes, which any device can compute."""
    monkeypatch.setattr(devices, "BATCHING_DEVICE_TYPES", {"cpu"})
    monkeypatch.setitem(wav2vec2_stem.TILE_FRAMES, "cpu", wav2vec2_stem.TILE_FRAMES["cuda"])
    monkeypatch.setattr(kernels, "PREFER_ONEDNN", False)


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("kind", KINDS)
def test_a_padded_batch_matches_each_recording_alone(
    checkpoints, kind, precision, as_on_a_gpu, with_bfloat16
):
    waveforms = noise(40_000, 4000, 16_399, 16_400, 400)
    encodings = Encoder(find_checkpoint(str(checkpoints[kind])), precision, CPU)(waveforms, range(25))
    for encoding, (layers, _) in zip(encodings, reference(checkpoints[kind], waveforms), strict=True):
        for number, layer in enumerate(layers):
            assert error(encoding.frames[number].decode(), layer) <= TOLERANCE[precision]


def test_a_batch_launches_as_many_products_as_one_recording(checkpoints, as_on_a_gpu):
    encoder = Encoder(find_checkpoint(str(checkpoints["pre-norm"])), "exact", CPU)

    def launches(waveforms):
        with torch.profiler.profile() as profile:
            encoder(waveforms, range(25))
        costly = ("aten::linear", "aten::scaled_dot_product_attention", "aten::layer_norm")
        return sum(event.name in costly for event in profile.events())

    assert launches(noise(*range(8000, 9200, 100))) == launches(noise(8000)) > 24


def test_threads_that_wait_for_a_gpu_share_a_batch_and_its_error():
    shared, busy, batches = SharedBatches(), threading.Event(), []

    def encode(waveforms):
        batches.append(sorted(map(len, waveforms)))
        busy.wait()
        if 7 in batches[-1]:
            raise MemoryError
        return list(map(len, waveforms))

    long = SHARED_SECONDS * 16_000 // 2 + 1  # Padding anything to this length would pass the limit.
    requests = [([1], "a"), ([2, 3], "a"), ([6], "b"), ([4], "a"), ([7], "b"), ([long], "a")]
    with ThreadPoolExecutor(len(requests)) as pool:
        futures = [pool.submit(shared.run, encode, noise(*requests[0][0]), "a")]
        wait_until(lambda: batches)
        futures += [pool.submit(shared.run, encode, noise(*sizes), key) for sizes, key in requests[1:]]
        wait_until(lambda: len(shared._waiting) == 5)
        busy.set()
    assert sorted(batches) == [[1], [2, 3, 4], [6, 7], [long]]
    assert [futures[n].result() for n in (0, 1, 3)] == [[1], [2, 3], [4]]
    assert all(isinstance(futures[n].exception(), MemoryError) for n in (2, 4))


def test_extracting_in_shared_batches_stores_the_same_cache(tiny, tmp_path, request):
    manifest = write_corpus(tmp_path, speakers=6, each=4)
    pipeline.extract(manifest, model=tiny, cache="alone", precision="exact", egemaps=False)
    request.getfixturevalue("as_on_a_gpu")
    pipeline.extract(manifest, model=tiny, cache="shared", precision="exact", egemaps=False, jobs=3)
    alone, shared = FeatureCache("alone"), FeatureCache("shared")
    assert all(error(shared.frames(id, 2), alone.frames(id, 2)) < 1e-3 for id in alone.ids)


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
