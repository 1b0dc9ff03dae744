"""Opening a cache for training, with the ratings as they are now."""

import logging
from contextlib import suppress
from pathlib import Path

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.index import AudioFile, Index
from orfkit.cache.writer import locked
from orfkit.heads.ratings import find_targets, rater_columns
from orfkit.pipeline.commands import PathLike
from orfkit.pipeline.corpus.inventory import ERASED, identify
from orfkit.pipeline.corpus.kaldi import data_folders
from orfkit.pipeline.corpus.manifest import Table, default_ids, read_manifest
from orfkit.pipeline.corpus.scripts import read_scripts
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.wording import counted

EXTRACTED_FROM = ("file", "text", "transcript", "words")  # columns whose change needs `extract`

log = logging.getLogger(__name__)


def open_current(folder: PathLike, ratings: PathLike | None = None) -> FeatureCache:
    """The cache, with its manifest's edits taken up, and then the columns of `ratings` laid over them."""
    cache = FeatureCache(folder)
    index = cache.index
    if Path(index.source).is_file() or data_folders(Path(index.source)):
        corpus = read_corpus(index.source)
        if index.erased:
            unknown = identify(corpus.without(set(index.table["id"])), index)
            corpus = corpus.without({id for id, found in unknown if found == ERASED})
        _check_extracted(cache, corpus)
        if corpus.table != index.table:
            log.info("Taking up the changes to %s.", index.source)
            _remember(cache.path, index, corpus.table)
            index.table = corpus.table
    elif not Path(index.source).exists():
        log.info("%s is no longer there, so the cache's copy of its table is used.", index.source)
    if ratings is not None:
        path = Path(ratings).expanduser()
        index.table = _overlay(index, read_manifest(path, by_id=True)[0], path)
        index.source = str(path)
    cache.ids = index.usable()
    if not cache.ids:
        raise OrfkitError(f"{cache.path}: holds no usable recording. Run `orfkit extract DATA`.")
    if waiting := len(index.table["id"]) - len(cache) - len(index.skipped):
        log.warning("Left out %s that `orfkit extract` has not finished.", counted(waiting, "recording"))
    return cache


def _check_extracted(cache: FeatureCache, corpus: Corpus) -> None:
    def rows(table: Table) -> dict[str, tuple[str, ...]]:
        columns = [table.get(name) or [""] * len(table["id"]) for name in EXTRACTED_FROM]
        return dict(zip(table["id"], zip(*columns, strict=True), strict=True))

    before, now = rows(cache.index.table), rows(corpus.table)
    changed = [id for id in now | before if now.get(id) != before.get(id)] or [
        id
        for id, file in identify(corpus, cache.index)
        if isinstance(file, AudioFile) and file.key != cache.index.keys.get(id)
    ]
    if not changed and "words" in corpus.table:
        index, scripts = cache.index, read_scripts(corpus, cache.index)
        changed = [
            i
            for i, key in index.keys.items()
            if scripts[i].key(key, index.reading_recipe) != index.readings[i]
        ]
    if changed:
        raise OrfkitError(
            f"{corpus.source}: since it was extracted, {counted(len(changed), 'recording')} came, went, or "
            f"changed in audio or text ('{changed[0]}' is one). Run `orfkit extract --cache {cache.path}`, "
            "which does only what is new."
        )


def _remember(folder: Path, seen: Index, table: Table) -> None:
    """So that the edits travel with the cache. A busy or read-only cache goes without."""
    with suppress(OrfkitError, OSError), locked(folder):
        index = Index.load(folder)
        if (index.source, index.table) == (seen.source, seen.table):
            index.table = table
            index.save(folder)


def _overlay(index: Index, given: Table, path: Path) -> Table:
    """Rows are matched by id, or else by file. A target in `given` replaces all that target's raters."""
    row_of = {id: row for row, id in enumerate(given["id"])}
    by_file = {(path.parent / file).resolve(): row for row, file in enumerate(given.get("file", []))}
    paths = {file.id: Path(file.path) for file in index.files}
    names = default_ids(index.table["file"])
    rows = [
        row_of[id] if id in row_of else by_file.get(paths.get(id, Path()).resolve(), row_of.get(name))
        for id, name in zip(index.table["id"], names, strict=True)
    ]
    if unmatched := sorted(set(row_of.values()) - set(rows)):
        example = f"'{given['id'][unmatched[0]]}' (the cache has ids such as '{index.table['id'][0]}')"
        if len(unmatched) == len(row_of):
            raise OrfkitError(f"{path}: no row matches a recording, not even {example}. Use the cache's ids.")
        log.warning("%s: no recording matches %s, such as %s.", path, counted(len(unmatched), "row"), example)
    replaced = {column for target in find_targets(given) for column in rater_columns(index.table, target)}
    table = {name: cells for name, cells in index.table.items() if name not in replaced}
    for name in given.keys() - {"id", *EXTRACTED_FROM}:
        kept = table.get(name) or [""] * len(rows)
        table[name] = [old if row is None else given[name][row] for old, row in zip(kept, rows, strict=True)]
    return {name: table[name] for name in index.table | given if name in table}
