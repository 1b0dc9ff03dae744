"""Rating readings on the user's own scale, with the pupil and the machine's figures out of sight."""

from flask import redirect, request
from werkzeug import Response

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app.context import pages, records, site, whole_number
from orfkit.pipeline.classroom.pages.pupil_pages import sound_link
from orfkit.pipeline.classroom.records import changes
from orfkit.pipeline.classroom.records.readings import load_reading, passage_text
from orfkit.pipeline.paths import sound_copy

RATEABLE = "FROM results WHERE NOT excluded AND (wcpm IS NOT NULL OR score IS NOT NULL)"
RATED = "SELECT reading FROM ratings JOIN raters ON id = rater WHERE scale = ? AND name = ?"
# Multiplying by a large odd number gives a fixed order that has nothing to do with the class, the round or the scores.
SHUFFLED = "ORDER BY reading * 2654435761 % 4294967296"


def _scale() -> changes.Scale | None:
    return next(
        (scale for scale in changes.list_scales(records()) if scale.name == request.args.get("scale")), None
    )


@pages.get("/rate")
def rate() -> str:
    scale, rater = _scale(), " ".join(request.args.get("rater", "").split())
    context: dict[str, object] = {"scales": changes.list_scales(records()), "scale": scale, "rater": rater}
    if scale and rater:
        left = records().column(
            f"SELECT reading {RATEABLE} AND reading NOT IN ({RATED}) {SHUFFLED}", scale.name, rater
        )
        done = len(records().rows(RATED, scale.name, rater))
        audible = (id for id in left if (records().folder / sound_copy(id)).exists())
        id = whole_number("reading", 0) or next(audible, 0)
        context |= {
            "reading": id,
            "done": done,
            "total": done + len(left),
            "previous": whole_number("previous", 0),
        }
        if id:
            text = passage_text(records(), load_reading(records(), id).passage)
            context |= {"text": text, "sound": sound_link(site(), id)}
    return site().render("app/rate.html", **context)


@pages.post("/rate")
def save_rating() -> Response:
    scale, rater, id = _scale(), request.args.get("rater", ""), whole_number("reading")
    if scale is None:
        raise OrfkitError("There is no such scale. Choose one on the page “Rate”.")
    changes.rate(records(), id, scale, rater, whole_number("value"))
    return redirect(site().link("rate", scale=scale.name, rater=rater, previous=id), 303)


@pages.post("/scales")
def add_scale() -> Response:
    name, description = request.form.get("name", ""), request.form.get("description", "")
    name = changes.add_scale(records(), name, whole_number("low"), whole_number("high"), description)
    return redirect(site().link("rate", scale=name), 303)
