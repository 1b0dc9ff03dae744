"""Extracting just the features that a scorer reads, and choosing each recording's passage on the way."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.heads import Scorer
from orfkit.heads.training.layer_weights import layer_weights
from orfkit.pipeline.classroom.passage_choice import with_heard_passages
from orfkit.pipeline.corpus.sources import Corpus
from orfkit.pipeline.encoders.checkpoint import Checkpoint, find_checkpoint, find_listener
from orfkit.pipeline.encoders.families.listener import LISTENER
from orfkit.pipeline.extraction.audio_identity import list_recordings
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.extraction.run import extraction_run
from orfkit.pipeline.paths import PathLike


def extract_for_scoring(
    corpus: Corpus,
    passages: Mapping[str, str],
    folder: Path,
    request: Request,
    own_cache: bool,
    erased_keys: Collection[str] = (),
) -> tuple[Corpus, FeatureCache]:
    """Extract each recording's features, choose its passage, and compare the reading with that passage.

    Returns the corpus with its texts filled in, and a `FeatureCache` of its rows. A cache that the user gave keeps
    its own corpus, and supplies the features of audio files that have gone missing. The cache of `score` itself
    (`own_cache`) must not supply them, or an absent child would get the score of an earlier recording with the same
    file name.
    """
    with extraction_run(folder, request) as run:
        writer = run.writer
        lists_this_corpus = own_cache or not writer.catalog.listing.table
        corpus, found = run.identify(corpus, remember_missing=not own_cache, erased_keys=erased_keys)
        listing, recordings = list_recordings(corpus, found, writer.catalog)
        if lists_this_corpus:
            writer.set_listing(run.completed(listing))
        if passages and not all(corpus.column("text")):
            run.store_features([replace(recording, annotations={}) for recording in recordings])
            corpus = with_heard_passages(corpus, passages, FeatureCache.of(writer.catalog, listing))
            listing, recordings = list_recordings(corpus, found, writer.catalog)
        else:
            run.store_features(recordings)
        listing = run.completed(listing)
        if lists_this_corpus:
            writer.set_listing(listing)
        run.store_readings(recordings)
    return corpus, FeatureCache.of(writer.catalog, listing)


def scorer_request(scorer: Scorer, model: PathLike | None, existing: Catalog | None) -> Request:
    """Return an extraction request with the scorer's model and settings, for only the features that its head reads.

    An existing cache keeps its precision. If it has the scorer's model, the checkpoint is not even looked at until
    there is something to encode.
    """
    head, settings = scorer.head, scorer.settings
    checkpoint = aligner = None
    if model or not existing or (existing.model, existing.aligner) != (scorer.model, scorer.aligner):
        checkpoint = _checkpoint(scorer, model)
        aligner = find_checkpoint(scorer.aligner) if scorer.aligner else None
    return Request(
        checkpoint,
        aligner,
        None if existing else settings.precision,
        settings.trim,
        egemaps=settings.egemaps or (None if existing else False),
        frames=list(layer_weights(scorer.options.layer, scorer.model.layers))
        if head.reads_frames
        else "none",
        augment=0,
        word_vectors=head.reads_word_vectors,
    )


def _checkpoint(scorer: Scorer, model: PathLike | None) -> Checkpoint:
    if model and scorer.model.name == LISTENER and model != LISTENER:
        checkpoint = find_listener(os.fspath(model))
    else:
        checkpoint = find_checkpoint(os.fspath(model or scorer.model.name))
    if not checkpoint.model.has_weights_of(scorer.model):
        raise OrfkitError(
            f"{checkpoint.model.name}: has other weights than the {scorer.model.name} that this scorer learned "
            "from. Give --model the folder of those weights."
        )
    return checkpoint
