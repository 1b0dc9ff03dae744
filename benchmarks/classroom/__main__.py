"""Run the classroom benchmark. docs/benchmarks.md describes its cases."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import click
import numpy as np
import pandas as pd
import soundfile
from scipy.signal import resample_poly

from benchmarks.classroom import figures
from benchmarks.classroom.cases import Case, clean, noisy, with_miscues
from benchmarks.classroom.conduct import staged
from benchmarks.classroom.readers import CHILD, archive_readers, child_readers, listen, with_times
from benchmarks.classroom.whisper_script import script_wcpm, transcripts
from benchmarks.real_errors import held_out_sentences
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.heads import Scorer
from orfkit.pipeline.audio import decode
from orfkit.pipeline.classroom.benchmarks import Benchmarks
from orfkit.pipeline.classroom.marking.from_cache import hear_all
from orfkit.pipeline.classroom.marking.result import count_reading
from orfkit.pipeline.classroom.score_table import score_table
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.paths import BUNDLED
from orfkit.pipeline.reading.counting import CORRECT, MINUTE, SELF_CORRECTED
from orfkit.pipeline.rebuild.joined_readings import write_wav

DEVELOPMENT_EVERY = 4  # One reader in this many is for tuning. The rest are only ever scored.
# One of the archive's readers in this many gets noise, and one in this many scenes.
NOISY_EVERY, STAGED_EVERY = 4, 8
PLANTED_TEXTS = 2


def make_cases(accents: Path, rooms: Path, corpus: Path, work: Path, development: bool) -> list[Case]:
    """Return the cases of the development readers, or of the test readers."""
    talkers = held_out_sentences(corpus)
    everyone = [*archive_readers(accents), *child_readers(talkers)]
    readers = with_times(
        [reader for n, reader in enumerate(everyone) if (n % DEVELOPMENT_EVERY == 0) == development], work
    )
    adults, children = (
        [reader for reader in readers if (reader.group == CHILD) == wanted] for wanted in (False, True)
    )
    files = sorted(rooms.glob("*.wav"))
    responses = cycle(impulse_response(file) for file in (files[:1] if development else files[1:]))

    cases = []
    for group, noisy_every, staged_every in ((adults, NOISY_EVERY, STAGED_EVERY), (children, 2, 4)):
        for number, reader in enumerate(group):
            random = np.random.default_rng([number, len(group)])
            own = [clean(reader)]
            if number % noisy_every == 0:
                own += noisy(own[0], talkers, next(responses), random)
            own += [with_miscues(case, random) for case in own for _ in range(PLANTED_TEXTS)]
            if number % staged_every == 1:
                random = np.random.default_rng([number, len(group), 1])
                others = [sentence for sentence in talkers if sentence.speaker != reader.id]
                talk = decode.load(others[random.integers(len(others))].files[0])
                other = random.choice(np.array([adult for adult in adults if adult is not reader]))
                own += staged(reader, other, talk, random)
            cases += own
    return cases


def impulse_response(path: Path) -> Floats:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return np.asarray(resample_poly(samples[:, 0], SAMPLE_RATE, rate))


def score_cases(cases: Sequence[Case], work: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score the cases as `orfkit score` does, but with no report. Returns a table of cases and a table of words."""
    for case in {case.file: case for case in cases}.values():
        write_wav(work / case.file, case.samples / max(1, 1.01 * np.abs(case.samples).max()))
    rows = [
        {"id": str(number), "file": case.file, "text": " ".join(case.words)}
        for number, case in enumerate(cases)
    ]
    pd.DataFrame(rows).to_csv(work / "cases.csv", index=False)
    cache = listen(work / "cases.csv")
    scorer = Scorer.load(BUNDLED)
    results = [count_reading(hearing, MINUTE) for _, hearing in hear_all(cache, scorer)]
    scores = score_table(read_corpus(work / "cases.csv"), results, list(scorer.targets), Benchmarks())

    facts, words = [], []
    for number, case in enumerate(cases):
        own = {
            "reader": case.reader.id,
            "group": case.reader.group,
            "part": case.part,
            "planted": bool(case.planted),
        }
        facts.append(own | {"scene": case.scene, "true_wcpm": case.wcpm})
        reading = results[number].timed
        marked_right = (
            reading.words["status"].isin([CORRECT, SELF_CORRECTED])[: len(case.right)].to_numpy()
            if reading
            else False
        )
        miscues = [case.planted.get(index, "") for index in range(len(case.right))]
        words.append(
            pd.DataFrame(own | {"marked_right": marked_right, "truly_right": case.right, "miscue": miscues})
        )
    return figures.with_errors(scores.join(pd.DataFrame(facts))), pd.concat(words, ignore_index=True)


@click.command()
@click.argument("accents", type=click.Path(exists=True, path_type=Path))
@click.argument("rooms", type=click.Path(exists=True, path_type=Path))
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--work", type=Path, default="work/classroom-benchmark")
@click.option(
    "--development", is_flag=True, help="Take the readers and the room that are set aside for tuning."
)
@click.option(
    "--whisper-every", default=1, help="Run the Whisper script on one recording in this many; 0 for none."
)
def main(accents: Path, rooms: Path, corpus: Path, work: Path, development: bool, whisper_every: int) -> None:
    work = work / ("development" if development else "test")
    cases = make_cases(accents, rooms, corpus, work, development)
    table, words = score_cases(cases, work)
    table.to_csv(work / "results.csv", index=False)
    print(f"{figures.by_condition(table)}\n\n{figures.by_miscue(words)}\n", flush=True)
    if whisper_every:
        files = np.random.default_rng(0).permutation(sorted({case.file for case in cases}))
        texts = transcripts(files[: len(files) // whisper_every].tolist(), work)
        table["script_wcpm"] = [
            script_wcpm(case, texts[case.file]) if case.file in texts else np.nan for case in cases
        ]
        print(figures.against_the_script(table))


if __name__ == "__main__":
    main()
