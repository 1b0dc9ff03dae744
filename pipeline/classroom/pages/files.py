"""Writing the pages as files, which open offline. Every page that the first one leads to is written."""

import shutil
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orfkit.pipeline.classroom.pages.class_pages import agreement_page, class_page, summary_page
from orfkit.pipeline.classroom.pages.pupil_pages import parent_page, pupil_page, reading_page
from orfkit.pipeline.classroom.pages.site import Site
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.readings import load_reading
from orfkit.pipeline.classroom.summaries.agreement import compare_with_people
from orfkit.pipeline.classroom.summaries.selection import Selection
from orfkit.pipeline.paths import sound_copy

FIRST_PAGE = "report.html"
PAGES: dict[str, Callable[..., str]] = {
    "summary": summary_page,
    "class": class_page,
    "agreement": agreement_page,
    "pupil": pupil_page,
    "parent": parent_page,
    "reading": lambda site, id: reading_page(site, load_reading(site.records, id)),
}


class PageFiles:
    """Gives each page a file the first time that it is linked to. No file is named after a child."""

    def __init__(
        self, folder: Path, records: Records, selection: Selection, title: str, without: set[str]
    ) -> None:
        """`without` holds the kinds of page that are left out, and "sound" if the voices are."""
        self.folder = folder
        self.site = Site(records, self.link, selection, title)
        self.comparisons = self.site.remember("agreement", lambda: compare_with_people(records, selection))
        self._kinds = {*PAGES, "sound"} - without
        if not self.comparisons:
            self._kinds.discard("agreement")
        self._files: dict[object, str] = {}
        self._waiting: deque[tuple[str, str, dict[str, Any]]] = deque()
        self._up = ""  # The way from the page that is being written to the report's folder.

    def link(self, kind: str, **arguments: Any) -> str:
        if kind not in self._kinds:
            return ""
        if kind == "class":
            arguments = {"round": self.site.latest_round, "group": "", "page": 1} | arguments
            arguments.pop("search", None)
        elif kind in ("summary", "agreement"):
            arguments = {"page": 1} | arguments
        elif kind == "pupil":
            arguments = {"id": arguments["id"], "page": arguments.get("page", 1)}
        key = (kind, *arguments.items())
        if key not in self._files:
            number = arguments.get("id", len(self._files))
            if kind == "pupil" and arguments["page"] > 1:
                number = f"{number}-{arguments['page']}"
            folders = {"sound": f"audio/{number}.mp3", "parent": f"parents/{number}.html"}
            self._files[key] = folders.get(kind, f"pages/{kind}-{number}.html") if self._files else FIRST_PAGE
            self._waiting.append((self._files[key], kind, arguments))
        return self._up + self._files[key]

    def write(self, kind: str, **arguments: Any) -> None:
        """Write this page as report.html, and every page and sound that can be reached from it."""
        self.link(kind, **arguments)
        while self._waiting:
            file, kind, arguments = self._waiting.popleft()
            path = self.folder / file
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.touch(0o600)
            if kind == "sound":
                shutil.copyfile(self.site.records.folder / sound_copy(arguments["id"]), path)
            else:
                self._up = "../" * file.count("/")
                path.write_text(PAGES[kind](self.site, **arguments), "utf-8")
