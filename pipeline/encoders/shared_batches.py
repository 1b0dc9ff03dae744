"""Letting the threads that wait for a GPU go through it together.

A GPU takes about as long to launch a batch's operations as to compute minutes of audio. So whichever thread has the
turn also runs the recordings of those behind it. No thread ever waits for a batch to fill.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from orfkit.cache.records import SAMPLE_RATE, Floats

SHARED_SECONDS = 240  # No more requests join a batch once it has this much audio.

T = TypeVar("T")


@dataclass(eq=False)
class _Request(Generic[T]):
    waveforms: Sequence[Floats]
    options: object
    results: Future[list[T]] = field(default_factory=Future)


class SharedBatches(Generic[T]):
    """Runs one batch at a time, made of the waiting requests that have the same options."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._waiting: list[_Request[T]] = []

    def run(
        self, encode: Callable[[Sequence[Floats]], list[T]], waveforms: Sequence[Floats], options: object
    ) -> list[T]:
        """Return `encode(waveforms)`. Calls with equal `options` must have an `encode` that does the same."""
        request = _Request[T](waveforms, options)
        self._waiting.append(request)
        with self._turn:
            if not request.results.done():
                batch = self._take_batch(request)
                try:
                    results = iter(encode([waveform for each in batch for waveform in each.waveforms]))
                except BaseException as error:
                    for each in batch:
                        each.results.set_exception(error)
                else:
                    for each in batch:
                        each.results.set_result(list(islice(results, len(each.waveforms))))
        return request.results.result()

    def _take_batch(self, first: _Request[T]) -> list[_Request[T]]:
        others = [
            each for each in self._waiting.copy() if each is not first and each.options == first.options
        ]
        batch, samples = [], 0
        for request in (first, *others):
            if samples < SHARED_SECONDS * SAMPLE_RATE:
                self._waiting.remove(request)
                batch.append(request)
                samples += sum(map(len, request.waveforms))
        return batch
