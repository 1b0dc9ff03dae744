"""Opening a cache for training, with the ratings that its manifest has now."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.catalog import Catalog
from orfkit.cache.listing import AudioFile, Listing
from orfkit.cache.writer import update_table
from orfkit.heads.data.ratings import find_targets, rater_columns
from orfkit.pipeline.corpus.exports.records import is_records
from orfkit.pipeline.corpus.kaldi import data_folders
from orfkit.pipeline.corpus.manifest import Table, default_ids, read_manifest
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.corpus.text_columns import read_annotations
from orfkit.pipeline.extraction.audio_identity import ERASED, identify
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import PathLike

EXTRACTED_FROM = ("file", "text", "transcript", "words")  # A change to these columns needs another `extract`.

log = logging.getLogger(__name__)


def open_current(folder: PathLike, ratings: PathLike | None = None) -> FeatureCache:
    """Open the cache in `folder`, applying any edits made to its manifest since extraction.

    If `ratings` names a table, its columns then replace those of the manifest.
    """
    catalog = Catalog.load(Path(folder).expanduser())
    listing = catalog.listing
    source = Path(listing.source)
    if source.is_file() or data_folders(source) or is_records(source):
        corpus = read_corpus(source)
        if catalog.erased:
            unlisted = identify(corpus.without(set(listing.ids)), catalog)
            corpus = corpus.without({id for id, found in unlisted.items() if found == ERASED})
        _check_extracted(catalog, corpus)
        if corpus.table != listing.table:
            log.info("Taking up the changes to %s.", source)
            # Store the edits so that a copy of the cache has them too, unless it is locked or read-only.
            with suppress(OrfkitError, OSError):
                update_table(catalog.folder, listing, corpus.table)
            listing = replace(listing, table=corpus.table)
    elif not source.exists():
        log.info("%s is no longer there, so the cache's copy of its table is used.", source)
    if ratings is not None:
        path = Path(ratings).expanduser()
        table = _overlay(listing, catalog.files, read_manifest(path, by_id=True)[0], path)
        listing = replace(listing, table=table, source=str(path))
    cache = FeatureCache.of(catalog, listing)
    if not cache.ids:
        raise OrfkitError(f"{cache.path}: holds no usable recording. Run `orfkit extract DATA`.")
    if waiting := len(listing.ids) - len(cache) - len(listing.skipped):
        log.warning("Left out %s that `orfkit extract` has not finished.", counted(waiting, "recording"))
    return cache


def _check_extracted(catalog: Catalog, corpus: Corpus) -> None:
    """Refuse a manifest whose rows, audio, texts or word times have changed since it was extracted."""
    listing = catalog.listing
    before, now = _extracted_cells(listing.table), _extracted_cells(corpus.table)
    changed = [id for id in now | before if now.get(id) != before.get(id)]
    if not changed:
        found = identify(corpus, catalog).items()
        changed = [
            id for id, file in found if isinstance(file, AudioFile) and file.key != listing.keys.get(id)
        ]
    if not changed and "words" in corpus.table:
        annotations = read_annotations(corpus, listing)
        changed = [
            id for id in listing.keys if annotations[id].timed != tuple(map(tuple, listing.timed.get(id, ())))
        ]
    if changed:
        raise OrfkitError(
            f"{corpus.source}: since it was extracted, {counted(len(changed), 'recording')} came, went, or "
            f"changed in audio or text ('{changed[0]}' is one). Run `orfkit extract --cache {catalog.folder}`, "
            "which does only what is new."
        )


def _extracted_cells(table: Table) -> dict[str, tuple[str, ...]]:
    columns = [table.get(name) or [""] * len(table["id"]) for name in EXTRACTED_FROM]
    return dict(zip(table["id"], zip(*columns, strict=True), strict=True))


def _overlay(listing: Listing, files: Sequence[AudioFile], given: Table, path: Path) -> Table:
    """Return the listing's table with the columns of `given` laid over it.

    Rows are matched by id, or else by file. A target in `given` replaces all the rater columns of that target.
    """
    row_of = {id: row for row, id in enumerate(given["id"])}
    by_file = {(path.parent / file).resolve(): row for row, file in enumerate(given.get("file", []))}
    paths = {file.id: Path(file.path) for file in files}
    names = default_ids(listing.table["file"])
    rows = [
        row_of[id] if id in row_of else by_file.get(paths.get(id, Path()).resolve(), row_of.get(name))
        for id, name in zip(listing.table["id"], names, strict=True)
    ]
    if unmatched := sorted(set(row_of.values()) - set(rows)):
        example = f"'{given['id'][unmatched[0]]}' (the cache has ids such as '{listing.table['id'][0]}')"
        if len(unmatched) == len(row_of):
            raise OrfkitError(f"{path}: no row matches a recording, not even {example}. Use the cache's ids.")
        log.warning("%s: no recording matches %s, such as %s.", path, counted(len(unmatched), "row"), example)
    replaced = {column for target in find_targets(given) for column in rater_columns(listing.table, target)}
    table = {name: cells for name, cells in listing.table.items() if name not in replaced}
    for name in given.keys() - {"id", *EXTRACTED_FROM}:
        kept = table.get(name) or [""] * len(rows)
        table[name] = [old if row is None else given[name][row] for old, row in zip(kept, rows, strict=True)]
    return {name: table[name] for name in listing.table | given if name in table}
