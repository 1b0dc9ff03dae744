"""W2VAligned (Vaidya, Sahoo and Rao): a dense stack on each word's mean, then pooling over the words."""

from functools import lru_cache
from typing import ClassVar

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.records import Floats
from orfkit.heads.head import Options
from orfkit.heads.models.vanilla import AFTER_FRAME_STACK, Vanilla
from orfkit.heads.training.layer_weights import describe_layer
from orfkit.heads.training.sequences import Sequences, layer_sequences

WORD_STACK = (128,)


class Aligned(Vanilla):
    """The head that trains W2VAligned, which is W2Vanilla on word vectors instead of frames."""

    reads_words: ClassVar[bool] = True
    reads_word_vectors: ClassVar[bool] = True

    def __init__(self, options: Options, device: str = "cpu") -> None:
        super().__init__(options, device)
        self.frame_stack = options.frame_stack or WORD_STACK
        self.dense = AFTER_FRAME_STACK
        self.reads_frames = False

    def inputs(self, cache: FeatureCache) -> Sequences:
        check_words(cache)
        pooled = lru_cache(maxsize=None)(cache.pooled)
        row_of = {id: row for row, id in enumerate(cache.ids)}

        def read(id: str, layer: int) -> Floats:
            vectors = cache.word_vectors(id, layer)
            # If no word was recognised, the mean of the whole recording is used as a single word.
            return vectors if len(vectors) else pooled(layer)[[row_of[id]]]

        return layer_sequences(read, cache, self.options.layer, spooled=True)

    def describe(self) -> str:
        shape = ", ".join(map(str, ["words", *self.frame_stack, "pool", *self.dense]))
        return f"W2VAligned ({shape}) on {describe_layer(self.options.layer)}"


def check_words(cache: FeatureCache) -> None:
    """Raise `OrfkitError` unless the cache has word times, and word vectors for every recording."""
    if cache.measures["reading_time"].isna().all():
        raise OrfkitError(
            f"{cache.path}: has no word times: {cache.model.name} has no English CTC head, or heard no word. Add a "
            "`words` column, or extract into a new cache with --aligner facebook/wav2vec2-base-960h."
        )
    for id in cache.ids:
        cache.word_vectors(id, 0)
