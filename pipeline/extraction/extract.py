"""`orfkit extract`: computing the features of a corpus and storing them in a cache."""

import logging
import os
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.catalog import is_cache
from orfkit.cache.listing import Listing
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.encoders.checkpoint import find_checkpoint, find_listener
from orfkit.pipeline.encoders.hub import BASE_MODEL, NotDownloaded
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
    """A summary of what one call of `extract` did, and of what the cache now holds."""

    extracted: int  # The number of recordings whose audio went through the encoder.
    realigned: int  # The number that were aligned with a new text, using only the cache.
    augmented: int  # The number that got new augmented copies.
    seconds: float  # The elapsed time.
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
    """Compute the features of a corpus and store them in a cache. Only what the cache lacks is computed.

    If `model`, `aligner`, `precision`, `frames`, `trim`, `egemaps` or `augment` is left out, it takes the value
    that the cache was made with or, for a new cache, its default.

    Args:
        data: A manifest, a Kaldi folder, a folder of audio or one audio file. If it is left out, the cache's own
            corpus is refreshed, and a new cache takes the bundled sample.
        cache: The cache's folder.
        model: The name or folder of a speech encoder, such as wav2vec2, HuBERT, WavLM or Whisper.
        aligner: A second checkpoint that gives word times, if `model` has no CTC head.
        precision: "fast" (the default), or "exact" for float32.
        frames: The layers whose frames are stored: "all" (the default), "none" or layer numbers.
        trim: Whether to trim silence from both ends of each recording.
        egemaps: Whether to compute eGeMAPS with openSMILE, which is licensed for research only.
        augment: The number of augmented copies of each recording, for the x-vector head.
        device: "cpu", "cuda" or "cuda:N". The default is a GPU if there is one.
        jobs: The number of cores to use. The default is all of them.
        scheduler: The address of a Dask cluster to work on, which must share the file system.

    Returns:
        How many recordings were processed, and a description of the cache.
    """
    if precision not in (None, "fast", "exact"):
        raise OrfkitError(f"--precision {precision}: give fast or exact.")
    corpus = None if data is None else _read_checked_corpus(data)
    request = Request(
        checkpoint=None if model is None else find_checkpoint(os.fspath(model)),
        aligner=None if aligner is None else find_checkpoint(os.fspath(aligner)),
        precision=precision,
        trim=trim,
        egemaps=egemaps,
        frames=frames,
        augment=augment,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
    )
    folder = Path(cache).expanduser()
    if corpus and not is_cache(folder) and _needs_listener(corpus, request):
        log.info("This model has no English CTC head, so the listener will follow the texts.")
        request = replace(request, aligner=find_listener())
    try:
        return extract_corpus(corpus, folder, request)
    except NotDownloaded as error:
        if is_cache(folder) or model is not None:
            raise
        raise OrfkitError(f"{error}\n{_with_base_model(data, cache)}") from error


def _with_base_model(data: PathLike | None, cache: PathLike) -> str:
    """Return the command lines that do without the default model."""
    make, orfkit = ["make", "extract", f"MODEL={BASE_MODEL}"], ["orfkit", "extract", "--model", BASE_MODEL]
    if data is not None:
        make.append(f"DATA={data}")
        orfkit.append(os.fspath(data))
    if os.fspath(cache) != DEFAULT_CACHE:
        make.append(f"CACHE={cache}")
        orfkit += ["--cache", os.fspath(cache)]
    return (
        f"Or take the smaller model, and later train with layer 7 in place of 17:\n"
        f"  {shlex.join(make)}\n  {shlex.join(orfkit)}"
    )


def _needs_listener(corpus: Corpus, request: Request) -> bool:
    """Whether some row has a text that neither the model, an aligner nor given word times could follow."""
    if request.aligner or request.checkpoint is None or request.checkpoint.hears_english:
        return False
    return any(
        text and not words for text, words in zip(corpus.column("text"), corpus.column("words"), strict=True)
    )


def extract_corpus(corpus: Corpus | None, folder: Path, request: Request) -> Extraction:
    """Make `corpus` the corpus of the cache in `folder`, store whatever is missing, and return a summary.

    If `corpus` is None, the cache's current corpus is refreshed.
    """
    began = time.monotonic()
    with extraction_run(folder, request) as run:
        corpus, found = run.identify(corpus or _default_corpus(run.writer.catalog.listing))
        listing, recordings = list_recordings(corpus, found, run.writer.catalog)
        run.writer.set_listing(run.completed(listing))
        extracted = run.store_features(recordings)
        listing = run.completed(listing)
        run.writer.set_listing(listing)
        realigned = run.store_readings(recordings)
        augmented = run.store_copies(recordings)
    features = FeatureCache.of(run.writer.catalog, listing)
    if not features.ids:
        raise OrfkitError(f"{corpus.source}: no recording is usable.\n{list_skipped(listing)}")
    if extracted:
        for pair in find_duplicates(features):
            log.warning(
                "'%s' and '%s' sound like one recording under two speakers. Correct or remove one row.", *pair
            )
    return Extraction(
        extracted=extracted,
        realigned=realigned,
        augmented=augmented,
        seconds=time.monotonic() - began,
        contents=Contents(features.catalog),
    )


def _read_checked_corpus(data: PathLike) -> Corpus:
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
    return _read_checked_corpus(listing.source)
