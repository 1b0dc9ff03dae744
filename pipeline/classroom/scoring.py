"""`orfkit score`: score new recordings and write a report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.catalog import is_cache
from orfkit.cache.files import digest
from orfkit.heads import Scorer
from orfkit.heads.training.layer_weights import layer_weights
from orfkit.pipeline.classroom.passage_choice import with_heard_passages, with_named_passages
from orfkit.pipeline.classroom.report.pages import caveat, in_order_of_need, write_report
from orfkit.pipeline.classroom.report.summary import overview
from orfkit.pipeline.classroom.score_cache import discard_if_damaged
from orfkit.pipeline.classroom.score_table import score_column, score_table, time_readings, word_table
from orfkit.pipeline.corpus.groups import parse_columns
from orfkit.pipeline.corpus.passage_files import describe_left_out, read_passages
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.encoders.checkpoint import find_checkpoint, find_listener
from orfkit.pipeline.encoders.families.listener import LISTENER
from orfkit.pipeline.extraction.audio_identity import list_recordings, stamp
from orfkit.pipeline.extraction.request import Request
from orfkit.pipeline.extraction.run import extraction_run
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import Results, write_csv
from orfkit.pipeline.paths import BUNDLED, SCORE_CACHES, PathLike
from orfkit.pipeline.reading.clock import parse_limit

SHOWN_ROWS = 30


@dataclass(frozen=True)
class Scores:
    """The result of `score`: its folder, the tables written there and the scorer that was used."""

    path: Path
    table: pd.DataFrame  # The table of scores.csv.
    words: pd.DataFrame  # The table of words.csv.
    scorer: Scorer
    left_out: list[str]  # Notes on the text of each passage file that was not counted.

    def __str__(self) -> str:
        targets = list(map(score_column, self.scorer.targets))
        shown = in_order_of_need(self.table, self.scorer).head(SHOWN_ROWS)
        rows: list[list[object]] = [["id", "WCPM", "% correct", *(f"{t} [90%]" for t in targets), ""]]
        for row in shown.to_dict("records"):
            counts = (
                None if pd.isna(row[name]) else round(row[name]) for name in ("wcpm", "percent_correct")
            )
            scores = ((row[t], row[f"{t}_low"], row[f"{t}_high"]) for t in targets)
            remarks = []
            if row["norm_band"]:
                remarks.append(f"percentile: {row['norm_band']}")
            if row["listen"]:
                remarks.append(f"listen: {row['listen']}")
            if row["problem"]:
                remarks.append(row["problem"])
            cells = (None if pd.isna(x) else f"{x:.1f} [{low:.1f}, {high:.1f}]" for x, low, high in scores)
            rows.append([row["id"], *counts, *cells, "; ".join(remarks)])
        more = ""
        if len(self.table) > len(shown):
            more = f"\n… and {len(self.table) - len(shown):,} more"
        hint = "" if "text" in self.table else "Give --text for WCPM and miscues.\n"
        hint += "".join(f"{line}\n" for line in self.left_out[:SHOWN_ROWS])
        if cut_short := int(overview(self.table)["cut_short"]):
            hint += f"Cut short, and so with no norm band: {counted(cut_short, 'recording')}.\n"
        return (
            f"{self.scorer.model}\n{self.scorer.head.describe()}\n{caveat(self.scorer)}\n\n{aligned(rows)}{more}\n\n"
            f"{hint}Wrote scores.csv and words.csv for {counted(len(self.table), 'recording')}. "
            f"Open {self.path / 'report.html'}"
        )


def score(
    data: PathLike,
    *,
    text: PathLike | None = None,
    scorer: PathLike | None = None,
    seconds: float | str = 60,
    by: str | Sequence[str] | None = None,
    grade: str | int | None = None,
    season: str | None = None,
    model: PathLike | None = None,
    cache: PathLike | None = None,
    device: str | None = None,
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Scores:
    """Score recordings, and write scores.csv, words.csv and report.html.

    Args:
        data: A recording, a folder of recordings or a manifest.
        text: A passage file or a folder of them, for the rows that have no `text`.
        scorer: A folder that `train` wrote. By default the bundled scorer is used.
        seconds: The time limit for WCPM, or "all" for none.
        by: One or more manifest columns. Each group of rows gets its own page in the report.
        grade: The grade from 1 to 6, for the rows that have none. With the season, it gives the norm band.
        season: "fall", "winter" or "spring", for the rows that have none.
        model: The folder of the scorer's checkpoint, if it has moved. The bundled scorer's is whisper-small.
        cache: A feature cache to reuse, which keeps its own corpus. By default `score` uses a cache of its own.
        device: "cpu", "cuda" or "cuda:N". By default a GPU is used if there is one.
        jobs: The number of cores to use. By default all are used.
        out: The folder to write. By default it is under `work/score`.

    Returns:
        The folder that was written, with the tables of scores.csv and words.csv.

    Raises:
        OrfkitError: If the input is invalid, or if no recording can be scored. In the second case the results are
            still written, and give each cause.
    """
    limit = parse_limit(seconds)
    corpus = _with_defaults(read_corpus(data), {"grade": grade, "season": season})
    passages = {} if text is None else read_passages(Path(text).expanduser())
    corpus = with_named_passages(corpus, passages)
    columns = parse_columns(by, corpus.table, corpus.source)
    run = BUNDLED if scorer is None else Path(scorer).expanduser().resolve()
    loaded = Scorer.load(run)
    if loaded.needs_text and not (passages or any(corpus.column("text"))):
        raise OrfkitError(f"{run}: this scorer learned with texts. Give --text, or a manifest with `text`.")
    stamps = [_stamp(corpus.path(file)) for file in corpus.table["file"]]
    settings = {"source": str(corpus.source), "scorer": str(run), "by": columns, "seconds": f"{limit:g}"}
    # The data is part of the folder's name, so that one term's report never replaces another's.
    settings["data"] = digest([corpus.table, passages, stamps])
    results = Results("score", out, corpus.source.stem, settings)

    cache_name = digest([loaded.model.fingerprint, asdict(loaded.settings)])[:8]
    folder = Path(SCORE_CACHES, cache_name) if cache is None else Path(cache).expanduser()
    if cache is None:
        discard_if_damaged(folder)
    request = replace(_request(loaded, model, is_cache(folder)), device=device, jobs=jobs)
    if request.word_vectors and passages and not all(corpus.column("text")):
        request = replace(request, frames="all")  # Words are known only after the passage has been chosen.
    corpus, features = _extract(corpus, passages, folder, request, own_cache=cache is None)
    readings = time_readings(features, limit)
    table = score_table(corpus, features, loaded, readings)
    readings = {id: readings[id] for id in table["id"][table["wcpm"].notna()]}
    scores = Scores(results.path, table, word_table(readings), loaded, describe_left_out(corpus))
    with results.writing(features.path) as draft:
        write_csv(draft / "scores.csv", table)
        write_csv(draft / "words.csv", scores.words)
        write_report(draft, corpus, features, table, scores.words, readings, loaded, columns, limit)
    if not readings and (table["problem"] != "").all():
        failed = table[["id", "file", "problem"]].to_numpy()[:SHOWN_ROWS]
        causes = aligned([("", f"{file or id}:", problem) for id, file, problem in failed])
        raise OrfkitError(
            f"{corpus.source}: no recording could be scored. {results.path / 'scores.csv'} has each cause.\n{causes}"
        )
    return scores


def _extract(
    corpus: Corpus, passages: Mapping[str, str], folder: Path, request: Request, own_cache: bool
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
        corpus, found = run.identify(corpus, remember_missing=not own_cache)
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


def _stamp(path: Path) -> str:
    try:
        return stamp(path)
    except OSError:
        return ""


def _with_defaults(corpus: Corpus, defaults: dict[str, object]) -> Corpus:
    """Return the corpus with the blank cells of some columns set to a default. A default of None is ignored."""
    given = {name: str(value) for name, value in defaults.items() if value is not None}
    columns = {name: [cell or value for cell in corpus.column(name)] for name, value in given.items()}
    return replace(corpus, table=corpus.table | columns)


def _request(scorer: Scorer, model: PathLike | None, existing: bool) -> Request:
    """Return an extraction request with the scorer's model and settings, for only the features that its head reads.

    An existing cache keeps its precision.
    """
    if model and scorer.model.name == LISTENER and model != LISTENER:
        checkpoint = find_listener(os.fspath(model))
    else:
        checkpoint = find_checkpoint(os.fspath(model or scorer.model.name))
    head, settings = scorer.head, scorer.settings
    if not checkpoint.model.has_weights_of(scorer.model):
        raise OrfkitError(
            f"{checkpoint.model.name}: has other weights than the {scorer.model.name} that this scorer learned "
            "from. Give --model the folder of those weights."
        )
    return Request(
        checkpoint,
        find_checkpoint(scorer.aligner) if scorer.aligner else None,
        None if existing else settings.precision,
        settings.trim,
        egemaps=settings.egemaps or (None if existing else False),
        frames=list(layer_weights(scorer.options.layer, scorer.model.layers))
        if head.reads_frames
        else "none",
        augment=0,
        word_vectors=head.reads_word_vectors,
    )
