"""A family withdraws its consent, after the child has been in the records for two rounds."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest
from classrooms import ROSTER, copy, reading_called, score_round, traces_of
from corpora import ORFKIT, read_rows, write_rows

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.cache.files import checksum
from orfkit.pipeline.classroom.records.changes import change
from orfkit.pipeline.classroom.records.database import Records


def test_no_byte_or_path_keeps_her_name_and_nothing_brings_her_back(school):
    lone = pipeline.score("fall/Quixley Zarbonne.opus", text="passages")
    hers, everyone = pipeline.report(pupil="101"), pipeline.report(by="school")
    reading = reading_called("101_Quixley")
    with Records("work/classroom") as records:
        change(records, reading_called("103").id, "pupil", str(reading.pupil))
        change(records, reading_called("103").id, "pupil", str(reading_called("muller_zoe").pupil))
    score_round(
        "fall",
        roster=write_rows("mistaken.csv", [ROSTER[0] | {"File": "muller_zoe.opus"}]),
        out="work/mistaken",
    )
    with Records("work/classroom") as records:
        change(records, reading_called("muller_zoe").id, "pupil", str(reading_called("103").pupil))
    sound = Path(f"work/classroom/sounds/{reading.id}.mp3").read_bytes()
    others = [row for row in read_rows(school["winter"].path / "scores.csv") if row["pupil_id"] != "101"]

    erased = pipeline.erase(pupil="Quixley Zarbonne")
    assert not traces_of("quixley") and not traces_of("zarbonne") and not erased.results
    assert not lone.path.exists() and not hers.path.exists() and len(erased.rewritten) == 6
    with Records("work/classroom") as records:
        assert records.value("SELECT count(*) FROM readings") == 6
    assert all(path.read_bytes() != sound for path in Path("work").rglob("*.mp3"))
    assert not any(
        reading.given["audio"].encode() in path.read_bytes() for path in Path("work").rglob("*.h5")
    )
    assert read_rows(school["winter"].path / "scores.csv") == others
    assert "Zoë" in (everyone.path / "pupils.csv").read_text("utf-8")

    copy("reader02-frog", "winter/Quixley Zarbonne again.opus")
    shutil.copy("winter/101_Quixley.opus", "winter/unnamed.opus")
    assert len(score_round("winter").table) == 4
    rows = [
        {"file": "winter/Quixley Zarbonne again.opus", "student": "Zarbonne, Quixley"},
        {"file": "fall/103.opus", "student": ""},
    ]
    assert len(pipeline.score(write_rows("m.csv", rows), text="passages").table) == 1
    assert not traces_of("quixley")


def test_an_edited_report_is_listed_and_an_absent_child_can_be_erased(school):
    with (school["fall"].path / "scores.csv").open("a") as file:
        file.write("my own note\n")
    erased = pipeline.erase(pupil="104")
    assert erased.results == [school["fall"].path.resolve()] and erased.rewritten == [
        school["winter"].path.resolve()
    ]
    assert all(path.is_relative_to(school["fall"].path) for path in traces_of("ivy absent"))


def test_a_name_that_fits_two_or_is_only_part_of_one_erases_nothing(unscored):
    write_rows("roster.csv", [*ROSTER, ROSTER[0] | {"ID": "105"}])
    score_round("winter")
    with pytest.raises(OrfkitError, match=r"(?s)fits more than one pupil.*\(101, Oak\).*\(105, Oak\)"):
        pipeline.erase(pupil="Quixley Zarbonne")
    with pytest.raises(OrfkitError, match="no speaker 'quixley'"):
        pipeline.erase(pupil="Quixley")
    pipeline.erase(pupil="105")
    assert score_round("winter").report.pupils["pupil_id"].tolist() == ["101", "103", "102", "104"]


def test_at_a_terminal_it_shows_what_will_go_and_asks(school):
    for answer, left in ((b"n\n", True), (b"y\n", False)):
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        result = subprocess.run(
            [ORFKIT, "erase", "--pupil", "101"], stdin=theirs, capture_output=True, text=True
        )
        os.close(ours)
        os.close(theirs)
        assert "This will erase" in result.stdout and "Quixley Zarbonne" in result.stdout
        assert bool(traces_of("quixley")) == left


@pytest.mark.parametrize("as_in_0_1_0", [False, True])
def test_earlier_rounds_go_from_a_cache_with_no_records(unscored, as_in_0_1_0):
    files = {"fall": "fall/Quixley Zarbonne.opus", "winter": "winter/101_Quixley.opus"}
    for name, file in files.items():
        rows = [{"file": file, "student": "Quixley Zarbonne"}, {"file": f"{name}/103.opus", "student": "Al"}]
        pipeline.score(write_rows(f"{name}.csv", rows), text="passages", records=False, out=f"reports/{name}")
    (index,) = Path("work").rglob("index.json")
    if as_in_0_1_0:  # That version noted a file's reader only from the column `speaker`.
        content = json.loads(index.read_bytes())
        index.write_text(
            json.dumps(content | {"files": [[id, "", *rest] for id, _, *rest in content["files"]]})
        )
    erased = pipeline.erase(speaker="Quixley Zarbonne")
    assert [path.name for path in erased.results] == ["fall", "winter"] and not traces_of("quixley")
    stored = FeatureCache(index.parent).catalog.features
    assert (
        not any(checksum(Path(file)) in stored for file in files.values())
        and checksum(Path("fall/103.opus")) in stored
    )


def test_a_namesake_stays_and_a_row_that_was_once_hers_loses_her_name(unscored):
    roster = write_rows(
        "r.csv",
        [{"id": 1, "name": "Maria Lopez", "class": "2A"}, {"id": 2, "name": "Bo Chan", "class": "2A"}],
    )
    rows = [
        {"file": "fall/103.opus", "name": "Maria Lopez", "class": "2B"},
        {"file": "winter/103.opus", "name": "Bo Chan", "class": ""},
    ]
    first = pipeline.score(write_rows("m.csv", rows), text="passages", roster=roster)
    (first.path / "words.csv").unlink()
    assert pipeline.erase(pupil="1").results == [first.path.resolve()]
    assert reading_called("fall/103").result.counts and Path("work/classroom/sounds/1.mp3").exists()

    shutil.rmtree(first.path)
    roster = write_rows("r.csv", [{"id": 2, "name": "Bo Chan"}, {"id": 3, "name": "Al Dunn"}])
    for name in ("Bo Chan", "Al Dunn"):
        pipeline.score(
            write_rows(
                "m.csv", [rows[1] | {"name": name}, {"file": "fall/muller_zoe.opus", "name": "Al Dunn"}]
            ),
            text="passages",
            roster=roster,
        )
    pipeline.erase(pupil="2")
    assert not traces_of("bo chan") and reading_called("winter/103").result.counts
