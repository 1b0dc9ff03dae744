"""Writing a folder of results atomically, so that it is either complete or absent."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orfkit.cache import OrfkitError
from orfkit.cache.files import checksum, digest, temporary_name
from orfkit.heads.data.table_files import write_json
from orfkit.pipeline.paths import RESULTS_LIST, PathLike, is_hidden

SETTINGS = "settings.json"


class Results:
    """The folder for one command's results. Create it before the work, so that a bad --out fails at once.

    Without `out`, the folder is under work/, and is named after `name` and a hash of `settings`.
    """

    def __init__(self, command: str, out: PathLike | None, name: str, settings: Mapping[str, Any]) -> None:
        self.settings = {"command": command, "orfkit": version("orfkit"), **settings}
        # A hash of the settings keeps a different experiment from replacing this one.
        tag = digest(self.settings)[:6]
        safe = "".join(letter if letter.isalnum() else "-" for letter in name)
        self.path = Path("work", command, f"{safe}-{tag}") if out is None else Path(out).expanduser()
        # A long command saves its partial work in this file, so that it can resume.
        self.unfinished = self.path.absolute().parent / f".{safe}-{tag}.unfinished.json"
        self._earlier_files()

    @contextmanager
    def writing(self, cache: Path | None = None) -> Iterator[Path]:
        """Yield a temporary folder to fill. It then replaces any earlier result, keeping files the user has added.

        Pass `cache` if the results name its recordings, so that `erase` can list them. The folder is its owner's only.
        """
        final = self.path.resolve()
        if cache:
            # The cache may be read-only.
            with suppress(OSError), (cache / RESULTS_LIST).open("a", encoding="utf-8") as file:
                file.write(f"{final}\n")
        final.parent.mkdir(parents=True, exist_ok=True)
        draft, old = temporary_name(final.parent), temporary_name(final.parent)
        draft.mkdir(mode=0o700)
        try:
            yield draft
            files = {name: checksum(draft / name) for name in _files_in(draft)}
            write_json(draft / SETTINGS, self.settings | {"files": files})
            ours = {*self._earlier_files(), SETTINGS}
            added = [name for name in _files_in(final) if name not in ours]
            if clash := [name for name in added if name in files]:
                raise OrfkitError(
                    f"{self.path / clash[0]}: would be replaced. Move it, or give another --out."
                )
            if final.exists():
                final.rename(old)
            draft.rename(final)
        except OSError as error:
            if not error.filename or Path(error.filename).is_relative_to(draft):
                # A failed write names no file, or one in the draft folder, which is about to be removed.
                error.filename = str(self.path)
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        for name in added:
            (final / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(final / name)
        shutil.rmtree(old, ignore_errors=True)

    def _earlier_files(self) -> list[str]:
        """Return the files that an earlier run wrote here. Raise `OrfkitError` if the folder may not be replaced."""
        if Path.cwd().is_relative_to(self.path.resolve()):
            raise OrfkitError(f"{self.path}: you are working in this folder. Give --out a folder inside it.")
        if not self.path.exists() or all(is_hidden(path.name) for path in self.path.iterdir()):
            return []
        try:
            earlier = json.loads((self.path / SETTINGS).read_bytes())
            files = dict(earlier["files"]) if earlier["command"] == self.settings["command"] else {}
        except (OSError, ValueError, KeyError, TypeError):
            files = {}
        if not files:
            raise OrfkitError(
                f"{self.path}: holds files that `orfkit {self.settings['command']}` did not write. Give --out a "
                "new or empty folder."
            )
        for name, written in files.items():
            if (path := self.path / name).is_file() and checksum(path) != written:
                raise OrfkitError(
                    f"{path}: you have edited it, so it is not replaced. Move it, or give another --out."
                )
        return list(files)


def _files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def file_names(ids: list[str]) -> dict[str, str]:
    """Map each id, which may be any text, to a distinct relative file name that stays inside the folder."""
    names = {}
    taken = set()
    for id in ids:
        parts = [
            "".join("_" if c in '<>:"\\|?*' or c < " " else c for c in part)[:60] for part in id.split("/")
        ]
        name = "/".join(part for part in parts if part.strip(". "))
        names[id] = f"{name}-{digest(id)[:6]}" if name.casefold() in taken or not name else name
        taken.add(names[id].casefold())
    return names
