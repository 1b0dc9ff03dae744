"""Adding pupils, passages and benchmarks, and erasing a pupil."""

import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from flask import redirect, request
from werkzeug import Response

from orfkit.cache import OrfkitError
from orfkit.pipeline.classroom.app.context import background, choices, pages, records, site, whole_number
from orfkit.pipeline.classroom.app.recording_routes import latest_choices
from orfkit.pipeline.classroom.benchmarks import read_benchmarks
from orfkit.pipeline.classroom.erasure.erase import erase as erase_everywhere
from orfkit.pipeline.classroom.intake import enrol_roster
from orfkit.pipeline.classroom.records import entering
from orfkit.pipeline.classroom.records.changes import checked_text
from orfkit.pipeline.classroom.records.pupils import Register, add_pupil, load_pupil, rename_pupil
from orfkit.pipeline.classroom.records.roster import read_roster
from orfkit.pipeline.corpus.passage_files import checked_passage, read_passages
from orfkit.pipeline.corpus.reader_names import Reader
from orfkit.pipeline.output.formatting import counted
from orfkit.pipeline.paths import SCRATCH
from orfkit.pipeline.reading.text.passage import parse_passage

T = TypeVar("T")


@pages.get("/setup")
def setup() -> str:
    return site().render(
        "app/setup.html",
        done=request.args.get("done", ""),
        pupil=None,
        pupil_count=records().value("SELECT count(*) FROM pupils WHERE known"),
        latest=latest_choices(),
        **choices(),
    )


def _done(message: str) -> Response:
    """Go back to the page. The message is in its address, so it must name no child."""
    return redirect(site().link("setup", done=message), 303)


def _read_upload(read: Callable[[Path], T]) -> T:
    """Read the form's file with the function that reads such a file for a command."""
    sent = request.files.get("file")
    if not (sent and sent.filename):
        raise OrfkitError("Choose a file.")
    scratch = records().folder / SCRATCH
    scratch.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        suffix = PurePosixPath(sent.filename).suffix
        path = Path(folder, "upload" + (suffix if suffix[1:].isalnum() and len(suffix) < 10 else ""))
        sent.save(path)
        try:
            return read(path)
        except OrfkitError as error:
            raise OrfkitError(str(error).replace(str(path), sent.filename)) from error


@pages.post("/roster")
def add_roster() -> Response:
    pupils = enrol_roster(
        records(), _read_upload(read_roster), [checked_text(request.form.get("round", ""), "round")]
    )
    erased = pupils.count(None)
    left_out = f" Left out {counted(erased, 'pupil')} who had been erased." if erased else ""
    return _done(f"Saved a roster of {counted(len(pupils) - erased, 'pupil')}.{left_out}")


@pages.post("/pupils")
def save_pupil() -> Response:
    typed = {
        name: checked_text(request.form.get(name, ""), name, required=False)
        for name in ("pupil_id", "name", "school", "class", "grade")
    }
    reader = Reader(typed.pop("pupil_id"), typed.pop("name"), typed["school"], typed["class"])
    if not reader.is_named:
        raise OrfkitError("Give the pupil a name or an id.")
    id = whole_number("id", 0)
    with records().transaction():
        if any(
            pupil.id != id and pupil.reader.key == reader.key for pupil in Register(records()).find(reader)
        ):
            raise OrfkitError(
                f"There is already a pupil {reader}. If this is another child, give her an id of her own."
            )
        earlier = load_pupil(records(), id).details if id else {}
        details = {name: cell for name, cell in {**earlier, **typed}.items() if cell}
        if not id:
            add_pupil(records(), reader, details)
        else:
            rename_pupil(records(), load_pupil(records(), id), reader, details)
    return redirect(site().link("pupil", id=id), 303) if id else _done("Saved the pupil.")


@pages.post("/passages")
def add_passage() -> Response:
    title = checked_text(request.form.get("title", ""), "title", required=False)
    if typed := request.form.get("text", "").strip():
        text = checked_passage(typed, "The passage")
    else:
        (text,) = _read_upload(read_passages).values()
        title = title or PurePosixPath(request.files["file"].filename or "").stem
    with records().transaction():
        entering.add_passage(records(), title, text)
    return _done(f"Saved a passage of {counted(len(parse_passage(text).words), 'word')}.")


@pages.post("/benchmarks")
def set_benchmarks() -> Response:
    records().set_benchmarks(_read_upload(read_benchmarks))
    return _done("Saved your benchmarks.")


@pages.route("/pupils/<int:id>/erase", methods=["GET", "POST"])
def erase(id: int) -> str:
    """Show what would be erased and ask, or erase it once that has been answered."""
    name = load_pupil(records(), id).title
    if request.method == "GET":
        preview = erase_everywhere(pupil=f"#{id}", records=records().folder, confirm=lambda plan: False)
        back = site().link("pupil", id=id)
        return site().render(
            "app/message.html",
            heading=f"Erase {name}?",
            text=preview.plan,
            button="Erase for good",
            back=back,
        )
    with background().busy:
        erased = erase_everywhere(pupil=f"#{id}", records=records().folder)
    return site().render("app/message.html", heading="Erased", text=str(erased), button="")
