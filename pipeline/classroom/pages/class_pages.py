"""The pages of many children: a class in order of need, the summary by group and round, and agreement."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from orfkit.cache.speakers import speaker_key
from orfkit.pipeline.classroom.marking.hearing import Score
from orfkit.pipeline.classroom.pages.charts import difference_plot
from orfkit.pipeline.classroom.pages.site import ROWS, Site, one_page
from orfkit.pipeline.classroom.records.database import NotFound, Records
from orfkit.pipeline.classroom.records.pupils import Pupil, load_pupil, search_pupils
from orfkit.pipeline.classroom.records.rounds import round_before
from orfkit.pipeline.classroom.summaries.agreement import compare_with_people
from orfkit.pipeline.classroom.summaries.class_figures import absent_pupils, hardest_words
from orfkit.pipeline.classroom.summaries.standings import (
    MIN_ACCURACY,
    Overview,
    Standing,
    in_order_of_need,
    load_standings,
    wcpm_by_pupil,
)
from orfkit.pipeline.corpus.groups import natural_sort_key

MAX_ABSENT = 200  # Beyond this many, absent pupils are counted. pupils.csv names them all.


def standings_by_group(site: Site, round_name: str) -> dict[str, list[Standing]]:
    """Return a round's standings by the `speaker_key` of their group."""

    def load() -> dict[str, list[Standing]]:
        groups = defaultdict(list)
        for standing in load_standings(site.records, site.selection, "round = ?", round_name):
            groups[standing.group].append(standing)
        return {speaker_key(name): own for name, own in groups.items()}

    return site.remember(("standings", round_name), load)


def earlier_wcpm(site: Site, round_name: str) -> dict[int, float]:
    """Return each pupil's WCPM in the round that growth is measured from."""
    return site.remember(
        ("earlier", round_name),
        lambda: wcpm_by_pupil(site.records, round_before(site.all_rounds, round_name)),
    )


def absent_by_group(site: Site, round_name: str) -> dict[str, list[Pupil]]:
    return site.remember(
        ("absent", round_name), lambda: absent_pupils(site.records, site.selection, round_name)
    )


def reading_rows(records: Records, ids: Sequence[int]) -> list[dict[str, Any]]:
    """Return what a table shows of some readings."""
    rows = []
    for id in ids:
        for row in records.rows("SELECT * FROM results WHERE reading = ?", id):
            scores = {name: Score(*score) for name, score in json.loads(row["scores"]).items()}
            rows.append(dict(row) | {"scores": scores, "details": json.loads(row["details"])})
    return rows


def class_page(site: Site, round: str = "", group: str = "", page: int = 1, search: str = "") -> str:
    """Return the page of one group in one round, which by default is the latest."""
    if not site.rounds:
        return site.render("empty.html")
    round = round or site.latest_round
    if round not in [each.name for each in site.rounds]:
        raise NotFound(f"These records have no round called '{round}'.")
    standings = standings_by_group(site, round).get(speaker_key(group), [])
    earlier = earlier_wcpm(site, round)
    ordered, overview = site.remember(
        ("class", round, group), lambda: (in_order_of_need(standings, earlier), Overview.of(standings))
    )
    absent = absent_by_group(site, round).get(speaker_key(group), [])
    if search:
        found = {pupil.id for pupil in search_pupils(site.records, search, ROWS)}
        ordered = [standing for standing in ordered if standing.figures.pupil in found]
        absent = [pupil for pupil in absent if pupil.id in found]
    shown, pages = one_page(ordered, page)
    rows = [
        {
            "pupil": load_pupil(site.records, standing.figures.pupil),
            "standing": standing,
            "reasons": standing.reasons(earlier.get(standing.figures.pupil)),
            "readings": reading_rows(site.records, standing.readings),
        }
        for standing in shown
    ]
    return site.render(
        "class.html",
        round=round,
        group=group,
        page=page,
        pages=pages,
        search=search,
        rows=rows,
        overview=overview,
        absent=absent[:MAX_ABSENT],
        absent_count=len(absent),
        hardest=hardest_words(site.records, standings) if len(standings) <= ROWS else [],
        min_accuracy=MIN_ACCURACY,
    )


def summary_page(site: Site, page: int = 1, columns: Sequence[str] = ()) -> str:
    """Return the page with a row for each group in each round. `columns` are others that it could be grouped by."""
    names: dict[str, str] = {}
    for each in site.rounds:
        names |= {key: own[0].group for key, own in standings_by_group(site, each.name).items()}
    shown, pages = one_page(
        sorted(names, key=natural_sort_key), page, max(1, ROWS // max(1, len(site.rounds)))
    )
    rows = [
        {
            "group": names[key],
            "round": each.name,
            "overview": Overview.of(standings_by_group(site, each.name)[key]),
            "absent": len(absent_by_group(site, each.name).get(key, [])),
        }
        for key in shown
        for each in site.rounds
        if key in standings_by_group(site, each.name)
    ]
    return site.render("summary.html", rows=rows, page=page, pages=pages, columns=columns)


def agreement_page(site: Site, page: int = 1, columns: Sequence[str] = ()) -> str:
    """Return the page that sets the machine's figures against people's."""
    comparisons = site.remember("agreement", lambda: compare_with_people(site.records, site.selection))
    longest = max((len(comparison.rows) for comparison in comparisons), default=0)
    positions, pages = one_page(range(longest), page)
    sections = [
        (
            comparison,
            [comparison.rows[at] for at in positions if at < len(comparison.rows)],
            difference_plot(comparison),
        )
        for comparison in comparisons
    ]
    return site.render("agreement.html", sections=sections, page=page, pages=pages, columns=columns)
