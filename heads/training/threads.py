"""Training in several threads: sharing out the cores, and stopping on Ctrl-C."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

# Ctrl-C reaches only the main thread, so whoever starts training threads gives each of them this event.
stop_event: ContextVar[threading.Event] = ContextVar("stop_event")


def check_interrupted() -> None:
    """Raise `KeyboardInterrupt` if this thread has been asked to stop."""
    event = stop_event.get(None)
    if event is not None and event.is_set():
        raise KeyboardInterrupt


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Give each torch operation this many threads. Using more threads than cores is several times slower."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, count))
    try:
        yield
    finally:
        torch.set_num_threads(before)
