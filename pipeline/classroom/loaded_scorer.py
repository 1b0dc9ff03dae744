"""Scoring one recording after another, with the models loaded once."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Self

from orfkit.heads import Scorer
from orfkit.pipeline.classroom.marking.from_cache import hear_all
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.score_features import extract_for_scoring, scorer_request
from orfkit.pipeline.corpus.sources import Corpus, read_corpus
from orfkit.pipeline.extraction.runner.resident import Resident
from orfkit.pipeline.paths import BUNDLED, SAMPLE, PathLike


class LoadedScorer:
    """A scorer with its encoder. It gives what `score` gives, and keeps nothing. One thread may use it at a time."""

    def __init__(
        self, scorer: PathLike | None = None, *, model: PathLike | None = None, device: str | None = None
    ) -> None:
        """The arguments are those of `score`. The encoder is loaded with the first recording, or by `warm_up`."""
        self.scorer = Scorer.load(BUNDLED if scorer is None else scorer)
        self._resident = Resident()
        self._request = replace(
            scorer_request(self.scorer, model, existing=False), device=device, resident=self._resident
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
