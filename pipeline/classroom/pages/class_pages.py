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
NEARBY_ROUNDS = 20  # A class page links to this many rounds on either side of its own.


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
        nearby_rounds=_nearby_rounds(site, round, group),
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


def _nearby_rounds(site: Site, round_name: str, group: str) -> list[str]:
    """Return the rounds that a class page links to, with its own. As files, a group gets no empty pages."""
    names = [each.name for each in site.rounds]
    if not site.live:
        key = speaker_key(group)
        names = [
            name
            for name in names
            if name == round_name
            or key in standings_by_group(site, name)
            or key in absent_by_group(site, name)
        ]
    position = names.index(round_name)
    return names[max(0, position - NEARBY_ROUNDS) : position + NEARBY_ROUNDS + 1]


def summary_page(site: Site, page: int = 1, columns: Sequence[str] = ()) -> str:
    """Return the page with a row for each group in each round. `columns` are others that it could be grouped by."""

    def every_row() -> list[tuple[str, str]]:
        pairs = [(key, each.name) for each in site.rounds for key in standings_by_group(site, each.name)]
        return sorted(pairs, key=lambda pair: (natural_sort_key(pair[0]), pair[0]))

    names = site.remember(
        "group names",
        lambda: {
            key: own[0].group
            for each in site.rounds
            for key, own in standings_by_group(site, each.name).items()
        },
    )
    shown, pages = one_page(site.remember("summary rows", every_row), page)
    rows = [
        {
            "group": names[key],
            "round": round_name,
            "overview": Overview.of(standings_by_group(site, round_name)[key]),
            "absent": len(absent_by_group(site, round_name).get(key, [])),
        }
        for key, round_name in shown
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
