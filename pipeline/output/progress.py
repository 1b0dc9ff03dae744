"""A progress bar with the time left. It follows the `orfkit` logger, so library calls are quiet by default."""

import logging
import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: float, hidden: bool = False) -> "tqdm[Any]":
    """Return a progress bar that counts up to `total`. It is shown only if the logger is enabled for INFO."""
    return tqdm(
        desc=description,
        total=total + 1e-3,  # A sum of float durations may round to just above the total.
        bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left",
        mininterval=0.5 if sys.stderr.isatty() else 20,
        maxinterval=60,
        smoothing=0,
        disable=hidden or not logging.getLogger("orfkit").isEnabledFor(logging.INFO),
    )
