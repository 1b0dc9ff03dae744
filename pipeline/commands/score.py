"""`orfkit score`: new audio → scores and a report."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.files import digest
from orfkit.cache.index import INDEX_NAME
from orfkit.heads import Scorer
from orfkit.heads.layers import layer_weights
from orfkit.pipeline.commands import SCORE_CACHES, PathLike
from orfkit.pipeline.corpus import Corpus, read_corpus
from orfkit.pipeline.corpus.groups import group_rows
from orfkit.pipeline.corpus.inventory import NOT_FOUND, stamp
from orfkit.pipeline.encoder.checkpoint import find_checkpoint
from orfkit.pipeline.extraction.filling import Request, filling
from orfkit.pipeline.report.pages import caveat, in_order_of_need, write_report
from orfkit.pipeline.results import Results, write_csv
from orfkit.pipeline.scoring import BUNDLED
from orfkit.pipeline.scoring.passages import read_passages, with_passages
from orfkit.pipeline.scoring.sheet import score_column, score_table, word_table
from orfkit.pipeline.wording import aligned, counted

SHOWN_ROWS = 30


@dataclass(frozen=True)
class Scores:
    path: Path
    table: pd.DataFrame  # as in scores.csv
    words: pd.DataFrame  # as in words.csv
    scorer: Scorer

    def __str__(self) -> str:
        targets, shown = (
            list(map(score_column, self.scorer.targets)),
            in_order_of_need(self.table, self.scorer).head(SHOWN_ROWS),
        )
        rows: list[list[object]] = [["id", "WCPM", "% correct", *(f"{t} [90%]" for t in targets), ""]]
        for row in shown.to_dict("records"):
            counts = (
                None if pd.isna(row[name]) else round(row[name]) for name in ("wcpm", "percent_correct")
            )
            scores = ((row[t], row[f"{t}_low"], row[f"{t}_high"]) for t in targets)
            band = row["norm_band"] and f"percentile: {row['norm_band']}"
            remark = row["problem"] or (f"listen: {row['listen']}" if row["listen"] else band)
            cells = (None if pd.isna(x) else f"{x:.1f} [{low:.1f}, {high:.1f}]" for x, low, high in scores)
            rows.append([row["id"], *counts, *cells, remark])
        more = f"\n… and {len(self.table) - len(shown):,} more" * (len(self.table) > len(shown))
        hint = "" if "text" in self.table else "Give --text for WCPM and miscues.\n"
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
    by: str | None = None,
    grade: str | int | None = None,
    season: str | None = None,
    model: PathLike | None = None,
    cache: PathLike | None = None,
    device: str | None = None,
    jobs: int | None = None,
    out: PathLike | None = None,
) -> Scores:
    """Score a recording, a folder or a manifest, with the bundled scorer or with a run of `train`.

    `text`, `grade` and `season` fill in what the manifest leaves blank.
    """
    corpus = _with_defaults(read_corpus(data), {"grade": grade, "season": season})
    passages = {} if text is None else read_passages(Path(text).expanduser())
    corpus = with_passages(corpus, passages) if passages else corpus
    if by:
        group_rows(corpus.table, by, corpus.source, [])  # a wrong name is refused before the work
    run = BUNDLED if scorer is None else Path(scorer).expanduser().resolve()
    loaded = Scorer.load(run)
    if loaded.needs_text and not (passages or any(corpus.column("text"))):
        raise OrfkitError(f"{run}: this scorer learned with texts. Give --text, or a manifest with `text`.")
    stamps = {
        id: _stamp(corpus.path(file))
        for id, file in zip(corpus.table["id"], corpus.table["file"], strict=True)
    }
    settings = {"source": str(corpus.source), "scorer": str(run), "by": by}
    settings["data"] = digest(
        [corpus.table, passages, stamps]
    )  # so that one term's report never replaces another's
    results = Results("score", out, corpus.source.stem, settings)

    needs = digest([loaded.model.fingerprint, asdict(loaded.settings)])[:8]
    folder = Path(SCORE_CACHES, needs) if cache is None else Path(cache).expanduser()
    request = replace(_request(loaded, model, (folder / INDEX_NAME).exists()), device=device, jobs=jobs)
    with filling(folder, request, guest=cache is not None) as filler:
        filler.fill(corpus)
        if passages and not all(corpus.column("text")) and filler.index.usable():
            filler.fill(corpus := with_passages(corpus, passages, FeatureCache(folder, filler.index)))
    for id in filler.index.keys.keys() & {id for id in stamps if not stamps[id]} if cache is None else ():
        del filler.index.keys[id]  # or an absent child would get the score of her last recording
        filler.index.skipped[id] = NOT_FOUND
    features = FeatureCache(folder, filler.index)
    corpus = corpus.without(set(corpus.table["id"]) - set(features.index.table["id"]))  # those erased
    table = score_table(corpus, features, loaded)
    scores = Scores(results.path, table, word_table(features, table), loaded)
    with results.writing(features.path) as draft:
        write_csv(draft / "scores.csv", table)
        write_csv(draft / "words.csv", scores.words)
        write_report(draft, corpus, features, table, scores.words, loaded, by)
    return scores


def _stamp(path: Path) -> str:
    try:
        return stamp(path)
    except OSError:
        return ""


def _with_defaults(corpus: Corpus, defaults: dict[str, object]) -> Corpus:
    given = {name: str(value) for name, value in defaults.items() if value is not None}
    columns = {name: [cell or value for cell in corpus.column(name)] for name, value in given.items()}
    return replace(corpus, table=corpus.table | columns)


def _request(scorer: Scorer, model: PathLike | None, existing: bool) -> Request:
    """The scorer's own model and settings, and no more work than its head reads. A cache keeps its precision."""
    checkpoint, head, settings = (
        find_checkpoint(os.fspath(model or scorer.model.name)),
        scorer.head,
        scorer.settings,
    )
    if checkpoint.model.fingerprint != scorer.model.fingerprint:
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
