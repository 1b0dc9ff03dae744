"""What a request's handler works with: the records, the pages and the form that was sent."""

from typing import Any

from flask import Blueprint, current_app, g, request, url_for

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app.background import BackgroundScorer
from orfkit.pipeline.classroom.pages.site import Site
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import search_pupils
from orfkit.pipeline.classroom.summaries.selection import Selection

pages = Blueprint("pages", __name__)  # The modules named `*_routes` add their pages to this.

MAX_UPLOAD = 200_000_000
MOST_CHOICES = 200  # A list to pick from holds this many pupils or passages.


def background() -> BackgroundScorer:
    scorer: BackgroundScorer = current_app.config["BACKGROUND"]
    return scorer


def records() -> Records:
    """Return this request's connection to the records."""
    if "records" not in g:
        g.records = Records(background().folder)
    opened: Records = g.records
    return opened


def site(by: tuple[str, ...] = ()) -> Site:
    def link(kind: str, **arguments: Any) -> str:
        # The grouping goes along only to the pages that show a group, or more of the same list.
        if (kind == "class" and arguments.get("group")) or (kind in ("summary", "agreement") and arguments):
            arguments["by"] = ",".join(by) or "round"
        return url_for(f"pages.{kind}", **{name: value for name, value in arguments.items() if value != ""})

    return Site(records(), link, Selection(by), live=True)


def whole_number(name: str, default: int | None = None) -> int:
    """Return a number from the address or the form."""
    value = request.values.get(name, default, type=int)
    if value is None or abs(value) >= 2**63:
        raise OrfkitError(f"Give the {name}, as a whole number.")
    return value


def choices() -> dict[str, Any]:
    """Return what the lists of pupils and passages need."""
    passages = records().rows("SELECT id, name FROM passages ORDER BY id DESC LIMIT ?", MOST_CHOICES)
    names = [passage["name"] for passage in passages]
    # Editing a passage leaves its earlier text under the same name.
    listed = [
        {"id": id, "name": f"{name} (earlier text)" if name in names[:position] else name}
        for position, (id, name) in enumerate(passages)
    ]
    return {
        "choices": search_pupils(records(), "", MOST_CHOICES),
        "most_choices": MOST_CHOICES,
        "passages": sorted(listed, key=lambda passage: str(passage["name"]).casefold()),
    }
