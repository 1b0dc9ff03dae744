"""Whatever goes into a cache comes out of it, however it is divided into shards and whoever is erased."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orfkit.cache import Contour, FeatureCache, Model, Settings
from orfkit.cache.listing import Listing
from orfkit.cache.records import Features, Frames, Reading
from orfkit.cache.writer import CacheWriter

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
# The id, its frames, the words, their size, whether a shard ends here, and whether it is erased.
RECORDING = st.tuples(
    TEXT,
    st.integers(1, 30),
    st.lists(TEXT, max_size=3),
    st.sampled_from([1e-6, 1, 1e6]),
    st.booleans(),
    st.booleans(),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(RECORDING, min_size=1, max_size=6, unique_by=lambda recording: recording[0]))
def test_round_trip(recordings):
    folder, random, expected = Path(tempfile.mkdtemp(dir=".")), np.random.default_rng(0), {}
    keys = {id: f"key{number}" for number, (id, *_) in enumerate(recordings)}
    readings = {id: f"{key}-text" for id, key in keys.items()}
    writer = CacheWriter(folder, new=(Model("m", "f", 0, 4, "group", False), Settings()))
    writer.set_listing(Listing(table={"id": list(keys)}, keys=keys, readings=readings))
    for id, count, words, size, last, _ in recordings:
        frames, vectors = (size * random.normal(size=(n, 4)).astype(np.float32) for n in (count, len(words)))
        contours = {"pitch": Contour(frames[:, :1], ("hz",), count / 7, 0.01)}
        features = Features(1, 0, 1, 0, 0.02, frames.mean(0)[None], frames.std(0)[None], {}, contours)
        table = {"word": np.array(words, str), "start": np.arange(len(words)) / 3}
        reading = Reading(table, table, {"wcpm": count}, "", vectors[None])
        writer.add(keys[id], features, [(0, Frames(frames))], {readings[id]: reading}, {})
        expected[id] = frames, words, vectors
        if last:
            writer.flush()
    writer.flush()
    writer.erase([keys[id] for id, *_, erased in recordings if erased], [])

    cache = FeatureCache(folder)
    assert cache.ids == [id for id, *_, erased in recordings if not erased]
    for row, id in enumerate(cache.ids):
        frames, words, vectors = expected[id]
        np.testing.assert_array_equal(cache.frames(id, 0), frames)
        np.testing.assert_array_equal(cache.pooled(0)[row], frames.mean(0))
        np.testing.assert_array_equal(cache.contour(id, "pitch")["hz"], frames[:, 0])
        np.testing.assert_allclose(
            cache.word_vectors(id, 0), vectors, atol=1e-3 * np.abs(vectors).max(initial=0)
        )
        assert cache.words(id)["word"].tolist() == words and cache.measures["wcpm"].iloc[row] == len(frames)
        assert cache.contour(id, "pitch").start == len(frames) / 7
