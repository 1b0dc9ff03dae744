"""What DATA names: a manifest, a Kaldi folder, a folder of audio, or one audio file."""

from orfkit.pipeline.corpus.sources import SAMPLE, Corpus, read_corpus

__all__ = ["SAMPLE", "Corpus", "read_corpus"]
