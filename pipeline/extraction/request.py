"""The options of an extraction, and opening a cache only if they match its model and settings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from orfkit.cache import OrfkitError, Settings
from orfkit.cache.catalog import Catalog, is_cache
from orfkit.cache.records import same_weights
from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.encoders.checkpoint import Checkpoint, find_checkpoint
from orfkit.pipeline.encoders.families.listener import LISTENER
from orfkit.pipeline.extraction.runner.resident import Resident

NEVER_MIX = "Models and settings never mix in one cache: use another --cache."
MAX_COPIES = 20


@dataclass(frozen=True)
class Request:
    """The options of an extraction, as described in `extract`.

    An option that is None takes the value that the cache was made with or, for a new cache, its default.
    """

    checkpoint: Checkpoint | None = None
    aligner: Checkpoint | None = None
    precision: str | None = None
    trim: bool | None = None
    egemaps: bool | None = None
    frames: str | Sequence[int] | None = None
    augment: int | None = None
    word_vectors: bool = True
    device: str | None = None
    jobs: int | None = None
    scheduler: str | None = None
    resident: Resident | None = None  # A runner that keeps the models loaded from one run to the next.

    def settings(self) -> dict[str, Any]:
        """Return the fields of `Settings` that were asked for."""
        asked = {"precision": self.precision, "trim": self.trim, "egemaps": self.egemaps}
        return {name: value for name, value in asked.items() if value is not None}

    def frame_layers(self, catalog: Catalog) -> list[int]:
        """Return the layers whose frames are to be stored."""
        model = catalog.model
        choice = self.frames
        if choice is None and catalog.listing.table:
            return catalog.listing.frames
        if choice is None or choice == "all":
            return list(range(model.layers + 1))
        if choice == "none":
            return []
        parts = choice.split(",") if isinstance(choice, str) else list(map(str, choice))
        if not all(part.strip().isdecimal() and int(part) <= model.layers for part in parts):
            raise OrfkitError(
                f"--frames {choice}: give all, none, or layers from 0 to {model.layers} with commas between "
                f"them. {model.name} has {model.layers} layers."
            )
        return sorted(set(map(int, parts)))

    def copy_count(self, catalog: Catalog) -> int:
        """Return how many augmented copies each recording is to have."""
        if self.augment is None:
            return catalog.listing.copies
        limit = MAX_COPIES if catalog.settings.egemaps else 0
        if not 0 <= self.augment <= limit:
            raise OrfkitError(
                f"--augment {self.augment}: give 0 to {MAX_COPIES}. Copies are eGeMAPS descriptors, so a cache "
                "made with --no-egemaps can have none."
            )
        return self.augment


def open_writer(folder: Path, request: Request) -> CacheWriter:
    """Return a writer for the cache in `folder`, creating the cache if needed. The folder must be `locked`.

    A request that conflicts with the cache's model or settings raises `OrfkitError`.
    """
    if is_cache(folder):
        writer = CacheWriter(folder)
    else:
        assert request.checkpoint, "A new cache needs a model."
        aligner = request.aligner.model.fingerprint if request.aligner else ""
        writer = CacheWriter(
            folder, new=(request.checkpoint.model, Settings(**request.settings(), aligner=aligner))
        )
    check_weights(writer, request.checkpoint, request.aligner)
    catalog = writer.catalog
    asked = request.settings()
    for name, value in asdict(catalog.settings).items():
        if asked.get(name, value) != value:
            raise OrfkitError(f"{folder}: made with {name}={value}, not {name}={asked[name]}. {NEVER_MIX}")
    if catalog.has_unnamed_tokens():
        checkpoint = request.checkpoint or find_checkpoint(catalog.model.name)
        if checkpoint.spells_english and checkpoint.model.has_weights_of(catalog.model):
            writer.name_tokens(checkpoint.vocabulary)
    return writer


def check_weights(writer: CacheWriter, checkpoint: Checkpoint | None, aligner: Checkpoint | None) -> None:
    """Raise `OrfkitError` if the checkpoint or the aligner has different weights from those of the cache.

    If the same weights have moved, the cache records their new location.
    """
    catalog = writer.catalog
    if checkpoint:
        if not checkpoint.model.has_weights_of(catalog.model):
            raise OrfkitError(
                f"{catalog.folder}: made with {catalog.model.name}, and {checkpoint.model.name} has other "
                f"weights. {NEVER_MIX}"
            )
        writer.note_model(checkpoint.model)
    if aligner:
        if not aligner.hears_english:
            raise OrfkitError(f"{aligner.model.name}: has no English CTC head. Try --aligner {LISTENER}.")
        stored = (catalog.settings.aligner, catalog.aligner_weights)
        if not same_weights((aligner.model.fingerprint, aligner.model.weights), stored):
            raise OrfkitError(f"{catalog.folder}: not made with --aligner {aligner.model.name}. {NEVER_MIX}")
        writer.note_aligner(aligner.model)
