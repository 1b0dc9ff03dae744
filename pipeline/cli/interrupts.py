"""Making Ctrl-C always stop a command, with no traceback."""

import signal
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_STATUS = 130  # Shells report this for a program that Ctrl-C stopped.
RETRY_SECONDS = 0.05


class Interrupted(KeyboardInterrupt):
    """A `KeyboardInterrupt` that supports weak references, which show when Python has discarded it."""


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        # A real signal also wakes the main thread from a blocking call.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


@contextmanager
def stopping_on_ctrl_c() -> Iterator[None]:
    """Exit quietly once Ctrl-C is pressed, however the libraries treat the exception.

    Python discards an exception that is raised inside a finaliser, such as h5py's, and some imports turn it into an
    `ImportError`. So a discarded interrupt is raised again, and any error that follows Ctrl-C is treated as the
    interrupt.
    """
    pressed, leaving = threading.Event(), threading.Event()

    def raise_again() -> None:
        if not leaving.is_set():
            _interrupt_main_thread()

    def on_dropped() -> None:
        if not leaving.is_set():
            threading.Timer(RETRY_SECONDS, raise_again).start()

    def watched_interrupt() -> Interrupted:
        interrupt = Interrupted()
        weakref.finalize(interrupt, on_dropped)
        return interrupt

    def on_ctrl_c(number: int, frame: object) -> None:
        pressed.set()
        raise watched_interrupt()

    def report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if not pressed.is_set():
            sys.__unraisablehook__(unraisable)

    # A shell starts background jobs with Ctrl-C ignored, and they should stay that way.
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, on_ctrl_c)
    sys.unraisablehook = report_unraisable
    try:
        yield
    except BaseException:
        if not pressed.is_set():
            raise
    finally:
        leaving.set()
        # Only Python's own clean-up is left, where an interrupt would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if pressed.is_set():
        print("Stopped. Finished work is kept, so the same command goes on from here.", file=sys.stderr)
        sys.exit(EXIT_STATUS)
