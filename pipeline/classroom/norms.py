"""WCPM norms for US pupils, from Hasbrouck and Tindal, "An Update to Compiled ORF Norms" (2017)."""

import math
import re
from bisect import bisect_right

# For each grade, the 10th, 25th, 50th, 75th and 90th percentiles in fall, winter and spring.
NORMS = {
    1: ((), (9, 16, 29, 59, 97), (18, 34, 60, 91, 116)),
    2: ((23, 36, 50, 84, 111), (35, 59, 84, 109, 131), (43, 72, 100, 124, 148)),
    3: ((40, 59, 83, 104, 134), (62, 79, 97, 137, 161), (63, 91, 112, 139, 166)),
    4: ((60, 75, 94, 125, 153), (71, 95, 120, 143, 168), (83, 105, 133, 160, 184)),
    5: ((64, 87, 121, 153, 179), (84, 109, 133, 160, 183), (102, 119, 146, 169, 195)),
    6: ((89, 112, 132, 159, 185), (91, 116, 145, 166, 195), (91, 122, 146, 173, 204)),
}
SEASONS = {"fall": 0, "autumn": 0, "winter": 1, "spring": 2}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
BANDS = ("below 10th", "10th to 25th", "25th to 50th", "50th to 75th", "75th to 90th", "90th or above")


def grade_number(grade: str) -> int | None:
    """Return the number in a grade such as "Grade 3", "3rd", "3B" or "third", or None if it has not exactly one."""
    if number := re.fullmatch(r"\D*(\d+)(?:[.,]0)?\D*", grade):
        return int(number[1])
    return next((i for i, word in enumerate(ORDINALS, 1) if word in grade.lower()), None)


def season_number(season: str) -> int | None:
    """Return 0 for fall, 1 for winter and 2 for spring, from a form such as "Fall 2026". Otherwise return None."""
    terms = {term for name, term in SEASONS.items() if name in season.lower()}
    return terms.pop() if len(terms) == 1 else None


def percentiles(grade: str, season: str) -> tuple[int, ...]:
    """Return the five WCPM percentiles of a grade and season, or () if there are no norms for them."""
    year, term = grade_number(grade), season_number(season)
    return NORMS[year][term] if year in NORMS and term is not None else ()


def norm_band(wcpm: float, grade: str, season: str) -> str:
    """Return the band's name, or "" where there is no WCPM or there are no norms."""
    cuts = percentiles(grade, season)
    return BANDS[band_number(wcpm, cuts)] if cuts and not math.isnan(wcpm) else ""


def band_number(wcpm: float, cuts: tuple[float, ...]) -> int:
    """Return how many of the cuts a WCPM reaches, after rounding it to the whole number that a teacher sees."""
    return bisect_right(cuts, round(wcpm))
