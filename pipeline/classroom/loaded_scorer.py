"""Scoring one recording after another, with the models loaded once."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.io import wavfile

from orfkit.cache import OrfkitError
from orfkit.heads import Scorer
from orfkit.pipeline.classroom.benchmarks import Benchmarks
from orfkit.pipeline.classroom.marking.from_cache import hear_all
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.marking.result import count_reading
from orfkit.pipeline.classroom.score_features import extract_for_scoring, scorer_request
from orfkit.pipeline.classroom.score_table import score_table
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.corpus.text_columns import check_length
from orfkit.pipeline.extraction.runner.resident import Resident
from orfkit.pipeline.paths import BUNDLED, SAMPLE, PathLike
from orfkit.pipeline.reading.clock import parse_limit

MAX_CHANNELS = 8


class LoadedScorer:
    """A scorer with its encoder. It gives what `score` gives, and keeps nothing. One thread may use it at a time."""

    def __init__(
        self, scorer: PathLike | None = None, *, model: PathLike | None = None, device: str | None = None
    ) -> None:
        """The arguments are those of `score`. The encoder is loaded with the first recording, or by `warm_up`."""
        self.scorer = Scorer.load(BUNDLED if scorer is None else scorer)
        self._resident = Resident()
        self._request = replace(
            scorer_request(self.scorer, model, existing=None), device=device, resident=self._resident
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._resident.close()

    def warm_up(self) -> None:
        """Score one of the bundled recordings, so that the first real one waits for nothing."""
        row = read_corpus(SAMPLE).rows()[0]
        self.hear(SAMPLE.parent / row["file"], row["text"])

    def score(
        self, samples: ArrayLike, rate: int, text: str = "", seconds: float | str = 60
    ) -> dict[str, Any]:
        """Return a row of scores.csv for samples in memory, and under "words" a table like words.csv.

        `samples` holds one channel, or is (samples, channels), as floats or integers. They pass through a private
        temporary file, so that they are decoded exactly as a recording is.
        """
        values = np.asarray(samples)
        if (
            values.ndim not in (1, 2)
            or values.dtype.kind not in "fi"
            or (values.ndim == 2 and values.shape[1] > MAX_CHANNELS)
        ):
            raise OrfkitError(
                f"samples of shape {values.shape}: give numbers, as (samples,) or (samples, channels)."
            )
        if not rate > 0:
            raise OrfkitError(f"rate={rate}: give the samples in a second, such as 16000.")
        check_length(text, "text")
        if values.dtype.kind == "i":
            values = values / max(1, np.abs(values, dtype=float).max(initial=0))
        with tempfile.TemporaryDirectory() as folder:
            wavfile.write(Path(folder, "samples.wav"), rate, values.astype(np.float32))
            result = count_reading(self.hear(Path(folder, "samples.wav"), text), parse_limit(seconds))
        one_row = Corpus(Path(), Path(), {"id": [""]})
        (row,) = score_table(one_row, [result], list(self.scorer.targets), Benchmarks()).to_dict("records")
        cells = {str(name): cell for name, cell in row.items() if name not in ("id", "norm_band")}
        return cells | {"words": result.timed.words if result.timed else None}

    def hear(self, audio: Path, text: str, scratch: Path | None = None) -> Hearing:
        """Return the machine's marks for a file, which may still be growing. Work files go briefly in `scratch`."""
        if scratch:
            scratch.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            shutil.copyfile(audio, folder / "reading")
            corpus = Corpus(folder, folder, {"id": ["reading"], "file": ["reading"], "text": [text]})
            _, features = extract_for_scoring(corpus, {}, folder / "cache", self._request, own_cache=True)
            ((_, hearing),) = hear_all(features, self.scorer)
            del features  # This closes its files, which Windows could not otherwise delete.
        return hearing
