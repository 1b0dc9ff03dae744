"""`orfkit serve`: start the app on this machine's loopback address, and run until stopped."""

import gc
import logging
import socket
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from waitress.server import create_server

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app.background import BackgroundScorer
from orfkit.pipeline.classroom.app.context import MAX_UPLOAD
from orfkit.pipeline.classroom.app.web_app import make_app
from orfkit.pipeline.classroom.benchmarks import read_benchmarks
from orfkit.pipeline.classroom.intake import enrol_roster
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.roster import read_roster
from orfkit.pipeline.classroom.records.rounds import list_rounds, today
from orfkit.pipeline.paths import DEFAULT_RECORDS, DEMO_RECORDS, PathLike
from orfkit.pipeline.reading.clock import parse_limit

if TYPE_CHECKING:
    from orfkit.pipeline.classroom.loaded_scorer import LoadedScorer

DEFAULT_PORT = 8765
GARBAGE_THRESHOLD = 200_000  # A page of a whole programme makes about this many objects, and frees them all.


def serve(
    *,
    records: PathLike = DEFAULT_RECORDS,
    roster: PathLike | None = None,
    round: str | None = None,
    benchmarks: PathLike | None = None,
    scorer: PathLike | None = None,
    seconds: float | str = 60,
    model: PathLike | None = None,
    device: str | None = None,
    port: int | None = None,
) -> None:
    """Serve the records as a web app on this machine, print its address, and return when it is interrupted.

    Args:
        records: The folder of the records. They are started if there are none.
        roster: A table of pupils to add.
        round: The round in which the roster's pupils are expected. By default it is the date.
        benchmarks: A table of the programme's own cut-offs, which the records keep.
        scorer: A folder that `train` wrote, for new recordings. By default the bundled scorer is used.
        seconds: The time limit for new recordings, or "all" for none.
        model: The folder of the scorer's checkpoint, if it has moved.
        device: "cpu", "cuda" or "cuda:N". By default a GPU is used if there is one.
        port: The port to listen on. By default it is 8765, or any free one if that is taken.
    """
    limit = parse_limit(seconds)
    if scorer is not None:
        from orfkit.heads import Scorer

        Scorer.load(scorer)  # A wrong folder is refused now, and not after the first child has read.

    def load() -> "LoadedScorer":
        from orfkit.pipeline.classroom.loaded_scorer import LoadedScorer  # The pages need not wait for torch.

        loaded = LoadedScorer(scorer, model=model, device=device)
        loaded.warm_up()
        gc.freeze()  # Searching torch's objects for garbage would now and then hold up a page for a fifth of a second.
        return loaded

    # This connection stays open, so that SQLite keeps its journal from one request to the next.
    with Records(records, create=True) as opened:
        if benchmarks is not None:
            opened.set_benchmarks(read_benchmarks(Path(benchmarks).expanduser()))
        if roster is not None:
            # Starting the app each day with one roster must not begin a round each day.
            rounds = [round or today()] if round or not list_rounds(opened) else []
            enrol_roster(opened, read_roster(Path(roster).expanduser()), rounds)
        try:
            lock = FileLock(opened.folder / ".serving", timeout=0).acquire()
        except Timeout:
            raise OrfkitError(
                f"{records}: another orfkit serve has these records. Use its address, or stop it."
            ) from None
        with lock, _listening_socket(port) as listening:
            background = BackgroundScorer(opened.folder, load, limit)
            secret = opened.setting("secret")
            # Waitress would warn whenever requests wait their turn.
            logging.getLogger("waitress.queue").setLevel(logging.ERROR)
            server = create_server(
                make_app(background, secret), sockets=[listening], max_request_body_size=MAX_UPLOAD + 1
            )
            print(f"Open http://127.0.0.1:{listening.getsockname()[1]}/{secret}/", flush=True)
            print(
                "Only this machine can reach it, and only with that whole address. Ctrl-C stops it.",
                flush=True,
            )
            if not opened.value("SELECT 1 FROM pupils LIMIT 1") and Path(DEMO_RECORDS).is_dir():
                print(
                    f"These records are empty. To see the demo's, give --records {DEMO_RECORDS}.", flush=True
                )
            gc.set_threshold(GARBAGE_THRESHOLD)
            background.start()
            try:
                server.run()
            finally:
                background.stop()
                gc.unfreeze()  # Otherwise triton, if torch has loaded it, warns of leaks at exit.


def _listening_socket(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", DEFAULT_PORT))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise OrfkitError(
            f"--port {port}: cannot be used ({error.strerror}). Give another, or leave it out."
        ) from error
