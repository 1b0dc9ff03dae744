"""`orfkit extract`: audio → cache."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.index import Index
from orfkit.pipeline.commands import DEFAULT_CACHE, PathLike
from orfkit.pipeline.commands.info import Contents, list_skipped
from orfkit.pipeline.corpus import SAMPLE, Corpus, read_corpus
from orfkit.pipeline.corpus.twins import same_sound
from orfkit.pipeline.encoder.checkpoint import find_checkpoint
from orfkit.pipeline.extraction.filling import Request, Work, filling
from orfkit.pipeline.wording import counted, duration

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction(Work):
    seconds: float
    contents: Contents

    def __str__(self) -> str:
        counts = {"extracted": self.extracted, "aligned": self.realigned, "augmented": self.augmented}
        done = " and ".join(
            f"{verb} {counted(count, 'recording')}" for verb, count in counts.items() if count
        )
        first = f"{done.capitalize()} in {duration(self.seconds)}." if done else "Nothing new to extract."
        return f"{first}\n{self.contents}"


def extract(
    data: PathLike | None = None,
    *,
    cache: PathLike = DEFAULT_CACHE,
    model: PathLike | None = None,
    aligner: PathLike | None = None,
    precision: str | None = None,
    frames: str | Sequence[int] | None = None,
    trim: bool | None = None,
    egemaps: bool | None = None,
    augment: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Extraction:
    """Store the features of `data`: a manifest, a folder or an audio file. Only new audio is worked on.

    An option left out takes the value that the cache was made with or, for a new cache, its default.
    """
    began, folder = time.monotonic(), Path(cache).expanduser()
    if precision not in (None, "fast", "exact"):
        raise OrfkitError(f"--precision {precision}: give fast or exact.")
    corpus = None if data is None else _checked(data)
    checkpoint, second = (
        None if name is None else find_checkpoint(os.fspath(name)) for name in (model, aligner)
    )
    request = Request(
        checkpoint,
        second,
        precision,
        trim,
        egemaps,
        frames,
        augment,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
    )
    with filling(folder, request) as filler:
        corpus = corpus or _default_corpus(filler.index)
        work = filler.fill(corpus)
    if not filler.index.usable():
        raise OrfkitError(f"{corpus.source}: no recording is usable.\n{list_skipped(filler.index)}")
    for pair in same_sound(FeatureCache(folder, filler.index)) if work.extracted else ():
        log.warning(
            "'%s' and '%s' sound like one recording under two speakers. Correct or remove one row.", *pair
        )
    return Extraction(**vars(work), seconds=time.monotonic() - began, contents=Contents(folder, filler.index))


def _checked(data: PathLike) -> Corpus:
    corpus = read_corpus(data)
    corpus.check_labels()
    return corpus


def _default_corpus(index: Index) -> Corpus:
    if not index.source:
        log.info("No DATA and no cache yet: taking the bundled sample (synthetic speech, scripted ratings).")
        return read_corpus(SAMPLE)
    if not Path(index.source).exists():
        raise OrfkitError(
            f"{index.source}: the cache's corpus is no longer there. Give its new place as DATA."
        )
    return _checked(index.source)
