"""The pages of one child: her growth, one reading, and the sheet for her parent."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from orfkit.pipeline.classroom.pages.charts import growth_chart
from orfkit.pipeline.classroom.pages.class_pages import earlier_wcpm, reading_rows
from orfkit.pipeline.classroom.pages.marks import HEIGHT, POINTS, draw, mark
from orfkit.pipeline.classroom.pages.site import Site, one_page
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import load_pupil
from orfkit.pipeline.classroom.records.readings import Change, Reading, passage_text, word_list_checksum
from orfkit.pipeline.classroom.records.results import doubtful_words
from orfkit.pipeline.classroom.summaries.standings import Standing, load_standings
from orfkit.pipeline.paths import sound_copy
from orfkit.pipeline.reading.text.passage import parse_passage

MOST_READINGS = 500  # On one of a pupil's pages.
MOST_DRAWN_WORDS = 2000  # A longer reading is shown without its pitch and loudness, to keep its page small.


def history(site: Site, pupil: int) -> list[Standing]:
    """Return a pupil's standing in each round, from the earliest on."""
    standings = load_standings(site.records, replace(site.selection, by=()), "pupil = ?", pupil)
    order = {each.name: position for position, each in enumerate(site.all_rounds)}
    return sorted(standings, key=lambda standing: order.get(standing.figures.round, len(order)))


def pupil_page(site: Site, id: int, page: int = 1) -> str:
    """Return a pupil's growth and her readings, from the latest round back."""
    pupil, standings = load_pupil(site.records, id), history(site, id)
    readings = [(standing, reading) for standing in reversed(standings) for reading in standing.readings]
    shown, pages = one_page(readings, page, MOST_READINGS)
    rounds = [
        {
            "standing": standing,
            "reasons": standing.reasons(earlier_wcpm(site, standing.figures.round).get(id)),
            "readings": reading_rows(site.records, [reading for _, reading in own]),
        }
        for standing, own in groupby(shown, key=itemgetter(0))
    ]
    excluded = (
        site.records.column("SELECT reading FROM results WHERE pupil = ? AND excluded", id)
        if site.live
        else []
    )
    return site.render(
        "pupil.html",
        pupil=pupil,
        rounds=rounds,
        page=page,
        pages=pages,
        chart=growth_chart(standings),
        excluded=reading_rows(site.records, excluded),
    )


def parent_page(site: Site, id: int) -> str:
    """Return one sheet in plain words, which shows nothing of any other child."""
    standings = [standing for standing in history(site, id) if standing.figures.wcpm is not None]
    return site.render(
        "parent.html", pupil=load_pupil(site.records, id), standings=standings, chart=growth_chart(standings)
    )


def sound_link(site: Site, reading: int) -> str:
    return site.link("sound", id=reading) if (site.records.folder / sound_copy(reading)).exists() else ""


def reading_page(site: Site, reading: Reading, template: str = "reading.html", **more: object) -> str:
    """Return the page of one reading or, with another `template`, the part of it that a change alters."""
    records, result = site.records, reading.result
    words = []
    if reading.hearing:
        words = mark(reading.hearing, result.timed)
        if len(words) <= MOST_DRAWN_WORDS:
            draw(words, reading.hearing)
    passage = parse_passage(passage_text(records, reading.passage) if result.timed else "")
    grade, season = reading.details.get("grade", ""), reading.details.get("season", "")
    return site.render(
        template,
        reading=reading,
        result=result,
        row=reading_rows(records, [reading.id])[0],
        pupil=load_pupil(records, reading.pupil),
        category=result.category(records.benchmarks, grade, season),
        words=words,
        word_list=word_list_checksum(reading.hearing),
        doubtful=set(doubtful_words(reading)) if site.live else (),
        heading=passage.heading,
        paragraph_starts={
            index for index, word in enumerate(passage.words) if index and word.starts_paragraph
        },
        history=list(_described(records, reading, site.live)),
        sound=sound_link(site, reading.id),
        view=f"0 0 {POINTS - 1} {HEIGHT}",
        **more,
    )


def _described(records: Records, reading: Reading, with_names: bool) -> Iterator[tuple[Change, str]]:
    """Yield each change, the latest first, with what it did in words."""
    for change in reversed(reading.changes):
        if change.kind == "mark":
            text = f"“{change.word}” marked {change.value}"
        elif change.kind == "last":
            text = f"“{change.word}” made the last word"
            if change.value != f"{reading.limit:g}":
                text += " under another time limit"
        elif change.kind == "start":
            text = f"Start set to {change.value:g} s"
        elif change.kind == "pupil":
            # A file may be sent to a parent, so it names no other child.
            text = (
                f"Pupil changed to {load_pupil(records, change.value).title}"
                if with_names
                else "Pupil changed"
            )
        elif change.kind == "passage":
            text = f"Passage changed to {records.get('passages', change.value)['name']}"
        elif change.kind == "checked":
            text = "Checked" if change.value else "No longer checked"
        elif change.kind == "excluded":
            text = "Left out of the results" if change.value else "Counted again"
        else:
            text = f"{change.kind.capitalize()} changed to {change.value or 'none'}"
        if change.word and change.place is None:
            text += " (that word is not in the passage now)"
        yield change, text
