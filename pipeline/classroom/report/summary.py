"""Summary figures for a class or a school."""

import pandas as pd

from orfkit.pipeline.classroom.norms import BANDS
from orfkit.pipeline.reading import counting
from orfkit.pipeline.reading.clock import CUT_SHORT

HARDEST = 12  # How many of the most often missed words are listed.


def overview(scores: pd.DataFrame) -> dict[str, float]:
    """Return the medians and counts that summarise some rows of scores.csv."""
    banded = scores["norm_band"][scores["norm_band"] != ""]
    return {
        "readings": len(scores),
        "wcpm": scores["wcpm"].dropna().median(),
        "percent_correct": scores["percent_correct"].dropna().median(),
        "behind": banded.isin(BANDS[:2]).sum() if len(banded) else float("nan"),
        "listen": (scores["listen"] != "").sum(),
        "cut_short": scores["listen"].str.contains(CUT_SHORT, regex=False).sum(),
        "problems": ((scores["problem"] != "") & scores["wcpm"].isna()).sum(),
    }


def hardest_words(words: pd.DataFrame) -> list[tuple[str, int, int]]:
    """Return the most often missed words, each as (word, readings that missed it, readings that reached it)."""
    reached = words[~words["status"].isin([counting.NOT_REACHED, counting.OPTIONAL])]
    if reached["id"].nunique() < 2:
        return []
    bare = reached["word"].str.lower().str.replace(r"^\W+|\W+$", "", regex=True)
    wrong = reached["status"].isin([counting.MISREAD, counting.OMITTED])
    # A word such as "the" occurs many times, so a reading counts only if it misses the word at least half the time.
    missed = (wrong.groupby([bare, reached["id"]]).mean() >= 0.5).groupby(level=0).agg(["sum", "size"])
    ranked = sorted(missed.itertuples(name=None), key=lambda row: (-row[1], row[2], row[0]))
    return [(word, int(count), int(total)) for word, count, total in ranked[:HARDEST] if count]
