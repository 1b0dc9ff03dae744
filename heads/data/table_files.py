"""Writing tables as CSV that is safe to open in a spreadsheet, and figures as JSON."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# This matches the apostrophe that `write_csv` puts before such text, so that a reader can take it off again.
FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
SIGNED_NUMBER = re.compile(r"[+-](\d+([.,]\d+)*\.?|[.,]\d+)([eE][+-]?\d+)?%?")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write `content` as indented JSON. NaN and infinity are refused."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path | TextIO, table: "pd.DataFrame") -> None:
    """Write a table as CSV.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. A signed number never does.
    """

    def escape_formula(cell: Any) -> Any:
        if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(cell):
            return f"'{cell}"
        return cell

    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(escape_formula)
    safe.rename(columns=escape_formula).to_csv(path, index=False, float_format="%.6g", lineterminator="\n")
