"""Letting the threads that wait for a GPU go through it together.

A GPU takes about as long to launch a batch's operations as to compute minutes of audio. So whichever thread has the
turn also runs the recordings of those behind it. No thread ever waits for a batch to fill.
"""

import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from orfkit.cache.records import SAMPLE_RATE, Floats

SHARED_SECONDS = 240  # The most audio in a joined batch, with each recording padded to the longest.

# All encoders take turns, since they share the GPU's memory and torch's switches for its kernels.
_turn = threading.Lock()

T = TypeVar("T")


@dataclass(eq=False)
class _Request(Generic[T]):
    waveforms: Sequence[Floats]
    options: object
    results: Future[list[T]] = field(default_factory=Future)


class SharedBatches(Generic[T]):
    """Runs one batch at a time, made of the waiting requests that have the same options."""

    def __init__(self) -> None:
        self._waiting: list[_Request[T]] = []

    def run(
        self, encode: Callable[[Sequence[Floats]], list[T]], waveforms: Sequence[Floats], options: object
    ) -> list[T]:
        """Return `encode(waveforms)`. Calls with equal `options` must have an `encode` that does the same."""
        request = _Request[T](waveforms, options)
        self._waiting.append(request)
        with _turn:
            if not request.results.done():
                batch = self._take_batch(request)
                try:
                    results = iter(encode([waveform for each in batch for waveform in each.waveforms]))
                except BaseException as error:
                    traceback.clear_frames(error.__traceback__)  # This frees the failed batch's tensors.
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
        batch = [first]
        for request in others:
            lengths = [len(waveform) for each in (*batch, request) for waveform in each.waveforms]
            if len(lengths) * max(lengths, default=0) <= SHARED_SECONDS * SAMPLE_RATE:
                batch.append(request)
        for request in batch:
            self._waiting.remove(request)
        return batch
