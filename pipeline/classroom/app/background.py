"""Scoring in the background, with the model kept loaded. The records say what is waiting, even after a restart."""

import logging
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app.recordings import end_abandoned, recorded_seconds
from orfkit.pipeline.classroom.marking.hearing import Hearing
from orfkit.pipeline.classroom.records.database import NotFound, Records
from orfkit.pipeline.classroom.records.entering import store_hearing
from orfkit.pipeline.classroom.records.readings import load_reading, passage_text
from orfkit.pipeline.classroom.records.results import recount
from orfkit.pipeline.classroom.records.sounds import write_sound
from orfkit.pipeline.output.formatting import explain_os_error
from orfkit.pipeline.paths import SCRATCH, own_recording, sound_copy

if TYPE_CHECKING:
    from orfkit.pipeline.classroom.loaded_scorer import LoadedScorer

IDLE_SECONDS = 0.5
RETRY_SECONDS = 10
QUICK_STOP_SECONDS = 1
STEP_SECONDS = 7  # A recording under way is heard again each time that it has grown by this much.
AFTER_LIMIT = 1.5  # The recording goes on for this long after the limit, so that no word in time is cut.
MAX_WAIT = 60  # If no word of the passage has been heard, it stops this long after the limit.
LONGEST = 1800
NO_SOUND = "its sound is not in the records; score its file again with `orfkit score`"

log = logging.getLogger(__name__)


class BackgroundScorer(threading.Thread):
    """Scores the readings that are waiting and, between them, listens to those that are still being recorded.

    That finds the child's first word, and leaves only the last seconds to be encoded when she stops.
    """

    def __init__(self, folder: Path, load: Callable[[], "LoadedScorer"], limit: float) -> None:
        super().__init__(daemon=True)
        self.folder, self.limit, self._load = folder, limit, load
        self.trouble = ""  # Why nothing can be scored at present.
        self.busy = threading.Lock()  # This is held while any child's sound is in the scratch folder.
        self.began: dict[int, float] = {}  # When the child began, in each recording under way.
        self._heard_until: dict[int, float] = {}
        self._woken, self._stopping = threading.Event(), threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        self.join(QUICK_STOP_SECONDS)
        if self.is_alive():
            log.info(
                "Finishing the work that is under way. Ctrl-C again stops at once, and loses no recording."
            )
            self.join()

    def stop_at(self, reading: int) -> float:
        """Return the length in seconds at which a recording should end."""
        if reading in self.began:
            return min(LONGEST, self.began[reading] + self.limit + AFTER_LIMIT)
        return min(LONGEST, self.limit + MAX_WAIT)

    def run(self) -> None:
        shutil.rmtree(self.folder / SCRATCH, ignore_errors=True)
        scorer = None
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                scorer = scorer or self._load()
                with Records(self.folder) as records, self.busy:
                    did_something = self._work(records, scorer)
                self.trouble = ""
            except NotFound:
                continue  # The reading was erased meanwhile.
            except (OrfkitError, OSError) as error:
                trouble = explain_os_error(error) if isinstance(error, OSError) else str(error)
                if trouble != self.trouble:
                    log.warning("Nothing can be scored for now: %s", trouble)
                self.trouble = trouble
                self._stopping.wait(RETRY_SECONDS)
                continue
            if not did_something:
                self._woken.wait(IDLE_SECONDS)
        if scorer:
            scorer.close()

    def _work(self, records: Records, scorer: "LoadedScorer") -> bool:
        """Do the most urgent thing, and return whether there was any."""
        end_abandoned(records)
        for id in records.column("SELECT id FROM readings WHERE recording"):
            seconds = recorded_seconds(self.folder / own_recording(id))
            is_due = seconds >= self._heard_until.get(id, 0) + STEP_SECONDS
            if is_due and seconds < self.stop_at(id) - STEP_SECONDS / 2:
                self._heard_until[id] = seconds
                hearing = self._hear(records, scorer, id, load_reading(records, id).passage)
                if hearing.words.get("word") and hearing.spoken["start"]:
                    self.began[id] = float(hearing.spoken_table()["start"][0])
                return True
        waiting = records.value(
            "SELECT reading FROM results JOIN readings ON id = reading "
            "WHERE waiting AND NOT recording ORDER BY reading DESC"
        )
        if waiting is not None:
            self._score(records, scorer, waiting)
        return waiting is not None

    def _hear(self, records: Records, scorer: "LoadedScorer", id: int, passage: int) -> Hearing:
        text = passage_text(records, passage)
        for name in (own_recording(id), sound_copy(id)):
            if (self.folder / name).exists():
                try:
                    return scorer.hear(self.folder / name, text, self.folder / SCRATCH)
                except (OrfkitError, OSError):
                    raise
                except Exception as error:  # One odd recording must not hold up all the others.
                    log.exception("Reading %d could not be scored.", id)
                    return Hearing(f"orfkit failed on it ({error!r}); record it again")
        return Hearing(NO_SOUND)

    def _score(self, records: Records, scorer: "LoadedScorer", id: int) -> None:
        own, copy = self.folder / own_recording(id), self.folder / sound_copy(id)
        size = own.stat().st_size if own.exists() else 0
        passage = load_reading(records, id).passage
        hearing = self._hear(records, scorer, id, passage)
        if size and not copy.exists():
            write_sound(own, (0, 0), copy)
        try:
            with records.transaction():
                row = records.get("readings", id)
                if row["recording"] or (size and own.stat().st_size != size):
                    copy.unlink(missing_ok=True)  # More sound has come, so it is scored again.
                    return
                store_hearing(records, id, passage, hearing)
                recount(records, id)
        except NotFound:
            copy.unlink(missing_ok=True)
            raise
        if copy.exists() and not row["audio"].startswith("recording-"):
            own.unlink(missing_ok=True)  # The user still has a file that was dropped in.
