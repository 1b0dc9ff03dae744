"""`orfkit export`: write each recording's measures, words and TextGrid from the cache."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from orfkit.cache import FeatureCache
from orfkit.cache.files import digest
from orfkit.heads.data.table_files import write_csv
from orfkit.pipeline.classroom.score_table import word_table
from orfkit.pipeline.extraction.contents import SAMPLE_NOTE, is_sample
from orfkit.pipeline.extraction.current_cache import open_current
from orfkit.pipeline.output.formatting import aligned, counted
from orfkit.pipeline.output.results import Results, file_names
from orfkit.pipeline.paths import DEFAULT_CACHE, PathLike
from orfkit.pipeline.reading.clock import parse_limit, time_cached_reading
from orfkit.pipeline.reading.counting import WORD
from orfkit.pipeline.reading.measures import accuracy
from orfkit.pipeline.reading.textgrid import write_textgrid

SHOWN_COLUMNS = ("wcpm", "percent_correct", "misread", "omitted", "self_corrections")
SHOWN_ROWS = 12


@dataclass(frozen=True)
class Export:
    """The result of `export`: its folder and the tables written there."""

    path: Path
    measures: pd.DataFrame  # The table of measures.csv.
    words: pd.DataFrame  # The table of words.csv.
    caption: list[str]

    def __str__(self) -> str:
        rows = self.measures[["id", *SHOWN_COLUMNS, "problem", "listen"]].head(SHOWN_ROWS)
        cells = [
            [
                id,
                *(None if pd.isna(value) else round(value) for value in values),
                problem.partition(":")[0] or listen,
            ]
            for id, *values, problem, listen in rows.itertuples(index=False)
        ]
        more = ""
        if len(self.measures) > len(rows):
            more = f"\n… and {len(self.measures) - len(rows):,} more"
        wrote = f"measures.csv, words.csv and textgrids/ for {counted(len(self.measures), 'recording')}"
        return "\n".join(
            [
                *self.caption,
                "",
                aligned([["id", *SHOWN_COLUMNS, "note"], *cells]) + more,
                "",
                f"Wrote {self.path}: {wrote}",
            ]
        )


def export(
    *, cache: PathLike = DEFAULT_CACHE, seconds: float | str = 60, out: PathLike | None = None
) -> Export:
    """Write WCPM and the other measures, the status and time of every word, and TextGrids.

    Args:
        cache: The folder of the feature cache.
        seconds: The time limit for WCPM and the miscues, or "all" for none.
        out: The folder to write. By default it is under `work/export`.

    Returns:
        The folder that was written, with the tables of measures.csv and words.csv.
    """
    limit = parse_limit(seconds)
    features = open_current(cache)
    listing = features.listing
    settings = {
        "model": asdict(features.model),
        "source": listing.source,
        "readings": digest(listing.readings),
    }
    settings["seconds"] = f"{limit:g}"
    results = Results("export", out, Path(listing.source).stem, settings)
    problems = features.problems | listing.skipped
    ids = listing.table["id"]
    readings = {id: reading for id in features.ids if (reading := time_cached_reading(features, id, limit))}
    measures = features.measures.reindex(ids)
    rows = [r.counts | {"seconds": r.seconds, "time_remaining": r.time_remaining} for r in readings.values()]
    clocked = pd.DataFrame(rows, list(readings), [*accuracy.NAMES, "seconds", "time_remaining"], dtype=float)
    clocked["finished"] = pd.array([reading.finished for reading in readings.values()], "boolean")
    for name, column in clocked.reindex(ids).items():
        measures[name] = column
    measures["listen"] = ["; ".join(readings[id].listen) if id in readings else "" for id in ids]
    measures = measures.rename_axis("id").reset_index()
    measures.insert(1, "problem", [problems.get(id, "") for id in ids])
    words = word_table(readings)
    with results.writing(features.path) as folder:
        write_csv(folder / "measures.csv", measures)
        write_csv(folder / "words.csv", words)
        for id, name in file_names(features.ids).items():
            path = folder / "textgrids" / f"{name}.TextGrid"
            path.parent.mkdir(parents=True, exist_ok=True)
            _write_grid(path, features, id, readings[id].words if id in readings else features.words(id))
    caption = [str(features.model)]
    if is_sample(listing):
        caption.append(f"Data: {SAMPLE_NOTE}")
    return Export(results.path, measures, words, caption)


def _write_grid(path: Path, cache: FeatureCache, id: str, words: pd.DataFrame) -> None:
    spoken = cache.spoken(id)
    found = words[words["start"].notna()]
    extras = spoken[spoken["kind"] != WORD]
    tiers = {
        "words": zip(spoken["said"], spoken["start"], spoken["end"], strict=True),
        "passage": zip(found["word"], found["start"], found["end"], strict=True),
        "status": [
            *zip(found["status"], found["start"], found["end"], strict=True),
            *zip(extras["kind"], extras["start"], extras["end"], strict=True),
        ],
    }
    write_textgrid(path, cache.recording_end(id), tiers)
