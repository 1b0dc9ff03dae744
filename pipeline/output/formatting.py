"""Formatting sizes, durations, counts and tables for people to read."""

import errno
from collections.abc import Sequence


def size(count: float) -> str:
    """Format a number of bytes in MB or GB."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, whichever suits its length."""
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 90 else f"{seconds:.0f} s"


def counted(number: int, noun: str) -> str:
    """Return a number and a noun that agrees with it, such as "1 file" or "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Sequence[Sequence[object]]) -> str:
    """Format rows as a table with aligned columns. Floats get three decimals, and None or NaN becomes a dash."""
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(len(row[i]) for row in cells if i < len(row)) for i in range(max(map(len, cells)))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: object) -> str:
    if value is None or value != value:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def explain_os_error(error: OSError) -> str:
    """Return a message with the file, the cause and the remedy."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    remedy = "Make room on the disk" if full else "Check the path and permissions"
    if isinstance(error, PermissionError):
        # Windows locks a spreadsheet that is open.
        remedy += ", close any program that has a file there open"
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}. {remedy}, and try again."
