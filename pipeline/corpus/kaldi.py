"""Reading Kaldi data folders, and the speechocean762 release, which is two such folders and a ratings file."""

import json
from pathlib import Path

from orfkit.cache import OrfkitError
from orfkit.pipeline.corpus.documents import read_text
from orfkit.pipeline.corpus.manifest import Table
from orfkit.pipeline.corpus.spreadsheets import column_name

SPLITS = ("train", "test")
BOOKKEEPING = {"spk2utt", "utt2spk", "utt2dur", "utt2num_frames", "utt2uniq"}
SCORES = ("resource/scores-detail.json", "scores-detail.json")
TARGETS = ("fluency", "prosodic", "accuracy", "total")

Row = dict[str, str]


def data_folders(folder: Path) -> dict[str, Path]:
    """Map each split to its Kaldi data folder, or return {} if `folder` is not a Kaldi corpus.

    A single data folder has the split name "".
    """
    if (folder / "wav.scp").is_file():
        return {"": folder}
    splits = {name: folder / name for name in SPLITS}
    return splits if all((part / "wav.scp").is_file() for part in splits.values()) else {}


def read_kaldi(folder: Path) -> tuple[Path, Table]:
    """Return the folder that a Kaldi corpus's audio paths are relative to, and the corpus as a table."""
    rows: dict[str, Row] = {}
    for split, part in data_folders(folder).items():
        for id, row in _rows(part).items():
            if id in rows:
                raise OrfkitError(f"{part}: the id '{id}' is in both train and test. Remove it from one.")
            rows[id] = row | ({"split": split} if split else {})
    if not rows:
        raise OrfkitError(
            f"{folder}: its wav.scp lists no recording. Give each a line: its id, then its path."
        )
    # Kaldi is run from the recipe's folder, two levels above data/train, so paths may be relative to that.
    roots = [folder, *folder.parents[:2]]
    score_files = (place / name for place in roots[:2] for name in SCORES)
    if scores := next((path for path in score_files if path.is_file()), None):
        _add_ratings(rows, scores)
    first_files = [row["file"] for row in list(rows.values())[:20]]
    root = next((place for place in roots if any((place / file).exists() for file in first_files)), folder)
    columns = dict.fromkeys(name for row in rows.values() for name in row)
    return root, {
        "id": list(rows),
        **{name: [row.get(name, "") for row in rows.values()] for name in columns},
    }


def _rows(folder: Path) -> dict[str, Row]:
    files = _read_mapping(folder / "wav.scp")
    for id, file in files.items():
        if file.endswith("|") or file.startswith("|") or file == "-":
            raise OrfkitError(
                f"{folder / 'wav.scp'}: the entry of '{id}' is a command, and orfkit never runs one. Give the "
                "audio file's path instead: any format will do."
            )
    rows = {id: {"file": file} for id, file in files.items()}
    if (folder / "segments").is_file():
        rows = {}
        for id, line in _read_mapping(folder / "segments").items():
            if len(fields := line.split()) != 3 or fields[0] not in files:
                raise OrfkitError(
                    f"{folder / 'segments'}: the line of '{id}' must go on with a recording of wav.scp, a start "
                    "and an end. Correct it."
                )
            end = "" if fields[2].startswith("-") else fields[2]
            rows[id] = {"file": files[fields[0]], "segment_start": fields[1], "segment_end": end}
            rows[id]["recording"] = fields[0]  # A CTM file may be keyed by it.
    # Any other utt2* or spk2* file, such as spk2age, becomes a column too.
    columns = {"utt2spk": "speaker", "text": "text"}
    for path in sorted(folder.glob("???2*")):
        if path.name[:3] in ("utt", "spk") and not path.suffix and path.name not in BOOKKEEPING:
            columns[path.name] = column_name(path.name[4:])
    for name, column in columns.items():
        if (folder / name).is_file():
            values = _read_mapping(folder / name)
            for id, row in rows.items():
                key = row.get("speaker", "") if name.startswith("spk") else id
                row.setdefault(column, values.get(key, ""))
    return rows


def _read_mapping(path: Path) -> dict[str, str]:
    """Map the first field of each line of a Kaldi file to the rest of that line."""
    pairs: dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.strip().split(maxsplit=1):
            if fields[0] in pairs:
                raise OrfkitError(
                    f"{path}, line {number}: '{fields[0]}' has a line already. Remove one of them."
                )
            pairs[fields[0]] = "".join(fields[1:])
    return pairs


def _add_ratings(rows: dict[str, Row], path: Path) -> None:
    try:
        scores = json.loads(path.read_bytes())
        for id, row in rows.items():
            for target in TARGETS:
                for rater, rating in enumerate(scores.get(id, {}).get(target, []), 1):
                    row[f"{target}_{rater}"] = "" if rating is None else f"{rating:g}"
    except (ValueError, TypeError, AttributeError) as error:
        raise OrfkitError(
            f"{path}: not speechocean762's list of ratings ({error}). Unpack it again."
        ) from error
