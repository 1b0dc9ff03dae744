"""Kaldi data folders, and the speechocean762 release, which is two of them with ratings beside."""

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
    """By split, which is blank for a lone folder. Empty if this is no Kaldi corpus."""
    if (folder / "wav.scp").is_file():
        return {"": folder}
    splits = {name: folder / name for name in SPLITS}
    return splits if all((part / "wav.scp").is_file() for part in splits.values()) else {}


def read_kaldi(folder: Path) -> tuple[Path, Table]:
    """What its paths are relative to, and its table."""
    parts, rows = data_folders(folder), dict[str, Row]()
    for split, part in parts.items():
        for id, row in _rows(part).items():
            if id in rows:
                raise OrfkitError(f"{part}: the id '{id}' is in both train and test. Remove it from one.")
            rows[id] = row | ({"split": split} if split else {})
    if not rows:
        raise OrfkitError(
            f"{folder}: its wav.scp lists no recording. Give each a line: its id, then its path."
        )
    near = [folder, *folder.parents[:2]]  # Kaldi runs from the recipe's folder, above data/train
    if scores := next(
        (place / name for place in near[:2] for name in SCORES if (place / name).is_file()), None
    ):
        _add_ratings(rows, scores)
    some = [row["file"] for row in list(rows.values())[:20]]
    root = next((place for place in near if any((place / file).exists() for file in some)), folder)
    columns = dict.fromkeys(name for row in rows.values() for name in row)
    return root, {
        "id": list(rows),
        **{name: [row.get(name, "") for row in rows.values()] for name in columns},
    }


def _rows(folder: Path) -> dict[str, Row]:
    files = _pairs(folder / "wav.scp")
    for id, file in files.items():
        if file.endswith("|") or file.startswith("|") or file == "-":
            raise OrfkitError(
                f"{folder / 'wav.scp'}: the entry of '{id}' is a command, and orfkit never runs one. Give the "
                "audio file's path instead: any format will do."
            )
    rows = {id: {"file": file} for id, file in files.items()}
    if (folder / "segments").is_file():
        rows = {}
        for id, line in _pairs(folder / "segments").items():
            if len(fields := line.split()) != 3 or fields[0] not in files:
                raise OrfkitError(
                    f"{folder / 'segments'}: the line of '{id}' must go on with a recording of wav.scp, a start "
                    "and an end. Correct it."
                )
            end = "" if fields[2].startswith("-") else fields[2]
            rows[id] = {"file": files[fields[0]], "segment_start": fields[1], "segment_end": end}
            rows[id]["recording"] = fields[0]  # A CTM file may be keyed by it.
    others = [p.name for p in sorted(folder.glob("???2*")) if p.name[:3] in ("utt", "spk") and not p.suffix]
    columns = {"utt2spk": "speaker", "text": "text"} | {
        n: column_name(n[4:]) for n in others if n not in BOOKKEEPING
    }
    for name, column in columns.items():
        if (folder / name).is_file():
            values = _pairs(folder / name)
            for id, row in rows.items():
                row.setdefault(
                    column, values.get(row.get("speaker", "") if name.startswith("spk") else id, "")
                )
    return rows


def _pairs(path: Path) -> dict[str, str]:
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
