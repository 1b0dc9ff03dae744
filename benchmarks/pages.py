"""How quickly `serve` answers with a whole programme in its records.

Each made-up reading reuses the machine's marks of one real minute of speech, which is joined from the sample.
"""

import statistics
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.scoring import long_reading
from benchmarks.timing import ask, serving
from orfkit.pipeline.classroom.intake import enrol_roster
from orfkit.pipeline.classroom.loaded_scorer import LoadedScorer
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.records.changes import add_scale
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.entering import Arrival, add_passage, enter, store_hearing
from orfkit.pipeline.classroom.records.readings import load_reading, word_list_checksum
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.classroom.records.sounds import write_sound
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.output.formatting import aligned
from orfkit.pipeline.paths import SAMPLE, sound_copy
from orfkit.pipeline.rebuild.joined_readings import write_wav

ROUNDS = {"fall": "2026-09-15", "winter": "2027-01-15", "spring": "2027-05-15"}
SCHOOL_SIZE = 100
REPEATS = 7
PAGES = (
    *("", "?page=2", "?search=Pupil+77", "?by=school&group=School+3", "summary", "summary?by=school,grade"),
    *("agreement", "agreement?by=school", "queue", "record", "setup", "rate?scale=expression&rater=A"),
    *("pupils/5", "pupils/5/sheet", "pupils/5/erase", "readings/5"),
)


def make_records(folder: Path, pupils: int) -> None:
    """Fill the records with three rounds. Every reading also has a person's WCPM, for the page on agreement."""
    samples, text = long_reading(read_corpus(SAMPLE), "reader03")
    random = np.random.default_rng(0)
    roster = [
        {
            "pupil_id": str(n),
            "name": f"Pupil {n}",
            "school": f"School {n // SCHOOL_SIZE}",
            "grade": str(2 + n % 3),
        }
        for n in range(pupils)
    ]
    with Records(folder, create=True) as records, LoadedScorer() as scorer:
        write_wav(folder / "minute.wav", samples)
        hearing = scorer.hear(folder / "minute.wav", text)
        passage = add_passage(records, "four stories", text)
        ids = enrol_roster(records, roster, ROUNDS)
        add_scale(records, "expression", 1, 4, "")
        write_sound(folder / "minute.wav", (0, 0), folder / sound_copy(0))
        for name, day in ROUNDS.items():
            with records.transaction():
                for pupil, row in zip(ids, roster, strict=True):
                    details = row | {"season": name, "wcpm": str(random.integers(40, 160))}
                    arrival = Arrival(
                        f"{name}{pupil}",
                        name,
                        "",
                        60,
                        pupil=pupil,
                        passage=passage,
                        round=name,
                        date=day,
                        details=details,
                    )
                    id = enter(records, arrival)
                    store_hearing(records, id, passage, _at_another_pace(hearing, random.uniform(0.6, 1)))
                    recount(records, id)
                    (folder / sound_copy(id)).hardlink_to(folder / sound_copy(0))


def _at_another_pace(hearing: Hearing, factor: float) -> Hearing:
    def scaled(columns: dict[str, list[object]]) -> dict[str, list[object]]:
        return columns | {
            edge: (np.array(columns[edge], float) * factor).round(2).tolist() for edge in ("start", "end")
        }

    return replace(hearing, words=scaled(hearing.words), spoken=scaled(hearing.spoken))


@click.command()
@click.option("--pupils", default=10_000, show_default=True)
@click.option(
    "--work", type=Path, default="work/pages-benchmark", help="The records are kept here for the next run."
)
def main(pupils: int, work: Path) -> None:
    folder = work / str(pupils)
    if not folder.exists():
        make_records(folder, pupils)
    with Records(folder) as records:
        word_list = word_list_checksum(load_reading(records, 5).hearing)
    rows: list[list[object]] = [["page", "median s", "slowest s", "kB"]]
    with serving("--records", folder) as (address, _):
        time.sleep(30)  # The model loads in the background.
        times: dict[str, list[tuple[float, bytes]]] = {name: [] for name in ("a correction", *PAGES)}
        for repeat in range(REPEATS):
            for page in PAGES:
                # Something changes before every page, as when a teacher is at work.
                mark = {
                    "kind": "mark",
                    "value": ("misread", "correct")[repeat % 2],
                    "word": repeat,
                    "word_list": word_list,
                }
                times["a correction"].append(
                    ask(f"{address}readings/{5 + PAGES.index(page)}/changes", "POST", mark)
                )
                times[page].append(ask(address + page))
    for name, answers in times.items():
        seconds = [each for each, _ in answers]
        rows.append(
            [name or "the class", statistics.median(seconds), max(seconds), len(answers[0][1]) // 1000]
        )
    print(f"{pupils:,} pupils in {len(ROUNDS)} rounds\n{aligned(rows)}")


if __name__ == "__main__":
    main()
