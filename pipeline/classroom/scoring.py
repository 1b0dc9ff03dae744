"""`orfkit score`: score new recordings and write a report."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd
from joblib import cpu_count

from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.catalog import Catalog, is_cache
from orfkit.cache.files import digest
from orfkit.heads import Scorer
from orfkit.heads.data.table_files import write_csv
from orfkit.pipeline.classroom.benchmarks import read_benchmarks
from orfkit.pipeline.classroom.intake import Intake
from orfkit.pipeline.classroom.marking.from_cache import caveat, hear_all
from orfkit.pipeline.classroom.marking.hearing import score_column
from orfkit.pipeline.classroom.passage_choice import with_named_passages
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.roster import read_roster
from orfkit.pipeline.classroom.records.sounds import write_sound
from orfkit.pipeline.classroom.report import Report, write_report
from orfkit.pipeline.classroom.score_cache import discard_if_damaged
from orfkit.pipeline.classroom.score_features import extract_for_scoring, scorer_request
from orfkit.pipeline.classroom.score_table import score_table, word_table
from orfkit.pipeline.classroom.summaries.standings import readings_in_order_of_need
from orfkit.pipeline.corpus.groups import parse_columns
from orfkit.pipeline.corpus.passage_files import describe_left_out, read_passages
from orfkit.pipeline.corpus.reader_names import Reader
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.extraction.audio_identity import stamp
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import Results
from orfkit.pipeline.paths import BUNDLED, DEFAULT_RECORDS, SCORE_CACHES, PathLike, sound_copy
from orfkit.pipeline.reading.clock import CUT_SHORT, parse_limit

SHOWN_ROWS = 30


@dataclass(frozen=True)
class Scores:
    """The result of `score`: its folder, the tables written there and the scorer that was used."""

    path: Path
    table: pd.DataFrame  # The table of scores.csv.
    words: pd.DataFrame  # The table of words.csv.
    scorer: Scorer
    left_out: list[str]  # Notes on the text of each passage file that was not counted.
    unmatched: list[str]  # Notes on each row that could not be given to one pupil of its own.
    report: Report
    in_order_of_need: list[str]  # The rows' ids, as the report lists them.

    def __str__(self) -> str:
        targets = list(map(score_column, self.scorer.targets))
        shown = self.table.set_index("id", drop=False).loc[self.in_order_of_need[:SHOWN_ROWS]]
        rows: list[list[object]] = [["id", "WCPM", "% correct", *(f"{t} [90%]" for t in targets), ""]]
        for row in shown.to_dict("records"):
            counts = (
                None if pd.isna(row[name]) else round(row[name]) for name in ("wcpm", "percent_correct")
            )
            scores = ((row[t], row[f"{t}_low"], row[f"{t}_high"]) for t in targets)
            remarks = []
            if row.get("category"):
                remarks.append(row["category"])
            elif row["norm_band"]:
                remarks.append(f"percentile: {row['norm_band']}")
            if row["listen"]:
                remarks.append(f"listen: {row['listen']}")
            if row["problem"]:
                remarks.append(row["problem"])
            cells = (None if pd.isna(x) else f"{x:.1f} [{low:.1f}, {high:.1f}]" for x, low, high in scores)
            name = Reader.of({str(column): str(cell) for column, cell in row.items()}).name
            label = row["id"] if name.casefold() in row["id"].casefold() else f"{row['id']} ({name})"
            rows.append([label, *counts, *cells, "; ".join(remarks)])
        more = ""
        if len(self.table) > len(shown):
            more = f"\n… and {len(self.table) - len(shown):,} more"
        hint = "" if "text" in self.table else "Give --text for WCPM and miscues.\n"
        hint += "".join(f"{line}\n" for line in self.left_out[:SHOWN_ROWS])
        hint += "".join(f"{line}\n" for line in self.unmatched[:SHOWN_ROWS])
        if len(self.unmatched) > SHOWN_ROWS:
            hint += f"… and {len(self.unmatched) - SHOWN_ROWS:,} more like those, which the report flags.\n"
        hint += "".join(f"{line}\n" for line in self.report.summary())
        if cut_short := int(self.table["listen"].str.contains(CUT_SHORT, regex=False).sum()):
            hint += f"Cut short, and so with no norm band: {counted(cut_short, 'recording')}.\n"
        return (
            f"{self.scorer.model}\n{self.scorer.head.describe()}\n{caveat(self.scorer)}\n\n{aligned(rows)}{more}\n\n"
            f"{hint}Wrote scores.csv, words.csv and pupils.csv for {counted(len(self.table), 'recording')}. "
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
    roster: PathLike | None = None,
    round: str | None = None,
    benchmarks: PathLike | None = None,
    records: PathLike | Literal[False] = DEFAULT_RECORDS,
    audio: bool = True,
    model: PathLike | None = None,
    cache: PathLike | None = None,
    device: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
) -> Scores:
    """Score recordings, enter them in the records, and write scores.csv, words.csv and report.html.

    Args:
        data: A recording, a folder of recordings or a manifest.
        text: A passage file or a folder of them, for the rows that have no `text`.
        scorer: A folder that `train` wrote. By default the bundled scorer is used.
        seconds: The time limit for WCPM, or "all" for none.
        by: One or more manifest columns. Each group of rows gets its own page in the report.
        grade: The grade from 1 to 6, for the rows that have none. With the season, it gives the norm band.
        season: "fall", "winter" or "spring", for the rows that have none.
        roster: A table of the pupils, which the recordings are joined to by id or by name.
        round: The round of assessment, for the rows that have none. By default it is the date.
        benchmarks: A table of the programme's own cut-offs, which the records keep.
        records: The folder of the records, or False to keep none.
        audio: Whether the report includes copies of the children's voices.
        model: The folder of the scorer's checkpoint, if it has moved. The bundled scorer's is whisper-small.
        cache: A feature cache to reuse, which keeps its own corpus. By default `score` uses a cache of its own.
        device: "cpu", "cuda" or "cuda:N". By default a GPU is used if there is one.
        jobs: The number of cores to use. By default all are used.
        scheduler: The address of a Dask cluster to work on, which must share the file system.
        out: The folder to write. By default it is under `work/score`.

    Returns:
        The folder that was written, with the tables of scores.csv and words.csv.

    Raises:
        OrfkitError: If the input is invalid, or if no recording can be scored. In the second case the results are
            still written, and give each cause.
    """
    limit = parse_limit(seconds)
    corpus = read_corpus(data)
    if records is not False and corpus.source == Path(records).expanduser().resolve():
        raise OrfkitError(
            f"{data}: these readings are in the records already. To score them apart, give --no-records."
        )
    passages = {} if text is None else read_passages(Path(text).expanduser())
    pupils = [] if roster is None else read_roster(Path(roster).expanduser())
    cut_offs = None if benchmarks is None else read_benchmarks(Path(benchmarks).expanduser())
    run = BUNDLED if scorer is None else Path(scorer).expanduser().resolve()
    loaded = Scorer.load(run)
    with _opened(records) as opened:
        intake = Intake(opened, pupils)
        corpus = _with_defaults(
            intake.identify(corpus, [*passages, round or ""]),
            {"grade": grade, "season": season, "round": round},
        )
        corpus = with_named_passages(corpus, passages)
        columns = parse_columns(by, {"round": [], **corpus.table}, corpus.source)
        if loaded.needs_text and not (passages or any(corpus.column("text"))):
            raise OrfkitError(
                f"{run}: this scorer learned with texts. Give --text, or a manifest with `text`."
            )
        stamps = [_stamp(corpus.path(file)) for file in corpus.table["file"]]
        settings = {"source": str(corpus.source), "scorer": str(run), "seconds": f"{limit:g}"}
        # The data is part of the folder's name, so that one term's report never replaces another's.
        settings["data"] = digest([corpus.table, passages, stamps])
        grouping = [column for column in columns if column != "round"]
        results = Results("score", out, corpus.source.stem, {**settings, "by": grouping, "audio": audio})
        if cut_offs:
            opened.set_benchmarks(cut_offs)

        cache_name = digest([loaded.model.fingerprint, asdict(loaded.settings)])[:8]
        folder = Path(SCORE_CACHES, cache_name) if cache is None else Path(cache).expanduser()
        if cache is None:
            discard_if_damaged(folder)
        request = scorer_request(loaded, model, Catalog.load(folder) if is_cache(folder) else None)
        request = replace(request, device=device, jobs=jobs, scheduler=scheduler)
        if request.word_vectors and passages and not all(corpus.column("text")):
            # Words are known only after the passage has been chosen.
            request = replace(request, frames="all")
        opened.note_place(folder, "cache")
        erased_keys = set(opened.column("SELECT audio FROM erased_audio"))
        corpus, features = extract_for_scoring(corpus, passages, folder, request, cache is None, erased_keys)

        corpus, counted_rows = intake.enter(corpus, features.listing, hear_all(features, loaded), limit)
        if audio or records is not False:
            _keep_sounds(opened, corpus, features, intake.readings, jobs or cpu_count())
        table = score_table(corpus, list(counted_rows.values()), list(loaded.targets), opened.benchmarks)
        words = word_table({id: result.timed for id, result in counted_rows.items() if result.timed})
        results.settings |= {
            "records": opened.setting("identity"),
            "readings": [intake.readings[id] for id in corpus.table["id"]],
            "pupils": intake.expected,
        }
        with results.writing(features.path) as draft:
            write_csv(draft / "scores.csv", table)
            write_csv(draft / "words.csv", words)
            report = write_report(draft, opened, results)
        ordered = readings_in_order_of_need(opened, intake.readings.values())
    places = {reading: place for place, reading in enumerate(ordered)}
    ids = sorted(corpus.table["id"], key=lambda id: places.get(intake.readings[id], len(places)))
    if words.empty and (table["problem"] != "").all():
        failed = table[["id", "file", "problem"]].to_numpy()[:SHOWN_ROWS]
        causes = aligned([("", f"{file or id}:", problem) for id, file, problem in failed])
        raise OrfkitError(
            f"{corpus.source}: no recording could be scored. {results.path / 'scores.csv'} has each cause.\n{causes}"
        )
    return Scores(results.path, table, words, loaded, describe_left_out(corpus), intake.notes(), report, ids)


@contextmanager
def _opened(records: PathLike | Literal[False]) -> Iterator[Records]:
    """Open the records or, if none are to be kept, temporary ones for the report to be made from."""
    if records is not False:
        with Records(records, create=True) as opened:
            yield opened
        return
    with tempfile.TemporaryDirectory() as folder, Records(folder, create=True) as opened:
        yield opened


def _keep_sounds(
    records: Records, corpus: Corpus, features: FeatureCache, readings: Mapping[str, int], threads: int
) -> None:
    """Put a compact copy of each usable recording in the records, unless it is there already."""
    usable = set(features.ids)
    copies = {
        records.folder / sound_copy(readings[id]): (corpus.path(file), segment)
        for id, file, segment in zip(corpus.table["id"], corpus.table["file"], corpus.segments, strict=True)
        if id in usable
    }
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda path: path.exists() or write_sound(*copies[path], path), copies))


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
