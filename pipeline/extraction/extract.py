"""`orfkit extract`: audio → cache."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.listing import Listing
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.encoders.checkpoint import find_checkpoint
from orfkit.pipeline.extraction.audio_identity import list_recordings
from orfkit.pipeline.extraction.contents import Contents, list_skipped
from orfkit.pipeline.extraction.duplicates import find_duplicates
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.extraction.run import extraction_run
from orfkit.pipeline.output.formatting import counted, duration
from orfkit.pipeline.paths import DEFAULT_CACHE, SAMPLE, PathLike

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    """What one `extract` did. The counts are of recordings."""

    extracted: int  # Their audio went through the encoder.
    realigned: int  # They were compared with a new text, from the cache alone.
    augmented: int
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
    return extract_corpus(corpus, Path(cache).expanduser(), request)


def extract_corpus(corpus: Corpus | None, folder: Path, request: Request) -> Extraction:
    """Make `corpus` the cache's own, and store whatever it lacks. With None, the cache's corpus is refreshed."""
    began = time.monotonic()
    with extraction_run(folder, request) as run:
        corpus, found = run.identify(corpus or _default_corpus(run.writer.catalog.listing))
        listing, recordings = list_recordings(corpus, found, run.writer.catalog)
        run.writer.set_listing(run.completed(listing))
        extracted = run.store_features(recordings)
        run.writer.set_listing(listing := run.completed(listing))
        realigned = run.store_readings(recordings)
        augmented = run.store_copies(recordings)
    features = FeatureCache.of(run.writer.catalog, listing)
    if not features.ids:
        raise OrfkitError(f"{corpus.source}: no recording is usable.\n{list_skipped(listing)}")
    for pair in find_duplicates(features) if extracted else ():
        log.warning(
            "'%s' and '%s' sound like one recording under two speakers. Correct or remove one row.", *pair
        )
    return Extraction(extracted, realigned, augmented, time.monotonic() - began, Contents(features.catalog))


def _checked(data: PathLike) -> Corpus:
    corpus = read_corpus(data)
    corpus.check_labels()
    return corpus


def _default_corpus(listing: Listing) -> Corpus:
    if not listing.source:
        log.info("No DATA and no cache yet: taking the bundled sample (synthetic speech, scripted ratings).")
        return read_corpus(SAMPLE)
    if not Path(listing.source).exists():
        raise OrfkitError(
            f"{listing.source}: the cache's corpus is no longer there. Give its new place as DATA."
        )
    return _checked(listing.source)
