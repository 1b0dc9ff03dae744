"""Pupils, rounds and corrections, as `score` and a person put them into the records."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from classrooms import ROSTER, ROWS, copy, reading_called, score_round
from corpora import orfkit, read_rows, speech, write_rows, write_wav

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline.classroom.benchmarks import Benchmarks, read_benchmarks
from orfkit.pipeline.classroom.intake import enrol_roster
from orfkit.pipeline.classroom.records.changes import Scale, add_scale, change, rate, undo
from orfkit.pipeline.classroom.records.database import Records
from orfkit.pipeline.classroom.records.pupils import load_pupil, rename_pupil
from orfkit.pipeline.classroom.records.readings import word_list_checksum
from orfkit.pipeline.classroom.records.roster import RosterIndex, read_roster
from orfkit.pipeline.classroom.records.rounds import read_dates, today
from orfkit.pipeline.corpus.reader_names import Reader
from orfkit.pipeline.corpus.sources import Corpus


def pupils():
    return pipeline.report(audio=False).pupils


def correct(label, kind, value, word=0):
    reading = reading_called(label)
    with Records("work/classroom") as records:
        return change(records, reading.id, kind, value, word, word_list_checksum(reading.hearing))


def test_a_round_has_one_median_for_each_child_and_lists_the_absent(school):
    table = pupils().set_index(["round", "pupil_id"])
    winter = school["winter"].table
    assert table["wcpm"]["winter", "102"] == winter["wcpm"][winter["pupil_id"] == "102"].median()
    assert table["readings"].to_dict() == {
        **{
            ("fall", code): count
            for code, count in zip(("101", "102", "103", "104"), (1, 1, 1, 0), strict=True)
        },
        **{
            ("winter", code): count
            for code, count in zip(("101", "102", "103", "104"), (1, 3, 1, 0), strict=True)
        },
    }
    assert "Absent in round winter: Ivy Absent." in str(school["winter"])
    row = winter.set_index("id").loc["103"]
    assert row["time_remaining"] == pytest.approx(60 - row["seconds"], abs=0.11) and row["grade"] == "4"


def test_scoring_again_updates_each_reading_and_no_records_keeps_none(school):
    before = pupils()
    shutil.move("fall", "autumn files")
    pipeline.score("autumn files", text="passages")
    assert pupils().equals(before)
    shutil.rmtree("work/classroom")
    assert orfkit("score", "winter", "--text", "passages", "--no-records", "--out", "out").returncode == 0
    assert not Path("work/classroom").exists() and len(list(Path("out/audio").iterdir())) == 5


def test_scoring_again_imports_no_model_library(school):
    code = "import sys, orfkit.pipeline as p; p.score('winter', text='passages'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "h5py" in modules and not modules & {"torch", "transformers"}


def test_a_round_can_be_named_later_and_a_corrected_name_holds(unscored):
    write_rows("roster.csv", [{"Name": row["Name"]} for row in ROSTER])
    pipeline.score("fall", text="passages", roster="roster.csv")
    with Records("work/classroom") as records:
        pupil = load_pupil(records, reading_called("muller_zoe").pupil)
        rename_pupil(records, pupil, Reader(name="Zoey Miller"), {})
    score_round("fall")
    table = pupils()
    assert set(table["round"]) == {"fall"} and table.set_index("name")["readings"]["Zoey Miller"] == 1
    with pytest.raises(OrfkitError, match="in the records already"):
        pipeline.score("work/classroom")
    pipeline.erase(pupil="Zoey Miller")
    assert len(score_round("fall").table) == 2


def test_a_child_is_followed_into_her_next_class_and_is_not_absent_on_other_days(unscored):
    rows = [
        {
            "file": f"{name}/103.opus",
            "pupil_id": "101",
            "name": "Quixley Zarbonne",
            "class": form,
            "date": day,
        }
        for name, form, day in (("fall", "2A", "2025-10-01"), ("winter", "3A", "2026-10-01"))
    ]
    pipeline.score(write_rows("m.csv", rows), text="passages")
    assert reading_called("fall/103").pupil == reading_called("winter/103").pupil
    table = pipeline.score("m.csv", text="passages", roster="roster.csv").report.pupils
    assert table["readings"].tolist() == [1, 1, 0, 0, 0]


def test_a_files_name_alone_never_joins_two_readings(unscored):
    for name in ("fall", "winter"):
        pipeline.score(f"{name}/103.opus", text="passages")
    table = pupils()
    assert table["name"].tolist() == ["103", "103"] and set(table["round"]) == {today()}


def test_two_children_with_one_name_are_never_merged(unscored):
    twins = [
        {"name": "Sam Lee", "class": "2A"},
        {"name": "Sam Lee", "class": "2B"},
        {"name": "Bo", "class": "2B"},
    ]
    rows = [
        {"file": "fall/103.opus", "student": "Lee, Sam", "class": "2b"},
        {"file": "winter/103.opus", "student": "Sam Lee", "class": ""},
        {"file": "fall/muller_zoe.opus", "student": "Boo", "class": ""},
    ]
    for _ in range(2):
        scores = pipeline.score(write_rows("m.csv", rows), text="passages", roster=write_rows("r.csv", twins))
    assert scores.unmatched == [
        "No pupil for winter/103: could be more than one pupil's.",
        "No pupil for fall/muller_zoe: matches nobody on the roster.",
    ]
    assert sorted(pupils()[["name", "class", "readings"]].to_numpy().tolist()) == [
        *(["Bo", "2B", 0], ["Boo", "", 1], ["Sam Lee", "", 1], ["Sam Lee", "2A", 0], ["Sam Lee", "2b", 1])
    ]

    rows = [{"file": f"{name}/103.opus", "student": "Sam Lee"} for name in ("fall", "winter")]
    scores = pipeline.score(write_rows("m.csv", rows), text="passages", records="other")
    assert len(scores.report.pupils) == len(scores.unmatched) == 2


@pytest.mark.parametrize(("round", "children"), [(None, 2), ("again", 1)])
def test_a_name_is_followed_within_the_month_only_into_a_named_round(unscored, round, children):
    first = {"file": "fall/103.opus", "student": "Sam Lee", "date": date.today() - timedelta(days=1)}
    pipeline.score(write_rows("monday.csv", [first]), text="passages")
    second = {"file": "winter/103.opus", "student": "Sam Lee"}
    scores = pipeline.score(write_rows("tuesday.csv", [second]), text="passages", round=round)
    assert len(scores.unmatched) == children - 1
    with Records("work/classroom") as records:
        assert records.value("SELECT count(DISTINCT pupil) FROM results") == children


def test_one_name_in_two_runs_is_not_one_child_unless_the_file_is_the_same(unscored):
    def score(file):
        return pipeline.score(
            write_rows("m.csv", [{"file": file, "student": "Sam Lee"}]), text="passages", round="a"
        )

    with pytest.raises(OrfkitError, match="no recording"):
        score("mistyped.opus")
    assert not score("fall/103.opus").unmatched
    assert "may be two children's" in score("winter/103.opus").unmatched[0]
    assert not score("fall/103.opus").unmatched
    assert len(pupils()) == 2
    shutil.copyfile("winter/101_Quixley.opus", "fall/103.opus")
    assert not score("fall/103.opus").unmatched


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (("7", "Ana Lee", "Oak", "2A"), ("007", "Anna Lee", "oak", "2A"), True),
        (("7", "Ana Lee", "Oak", "2A"), ("7.0", "Lee, Ana", "Oak", "3A"), True),
        (("", "Ana Lee", "", ""), ("7", "ana  lee", "Oak", "2A"), True),
        (("7", "Ana Lee", "Oak", "2A"), ("7", "Tom Roe", "Oak", "2A"), False),
        (("7", "Ana Rodriguez", "", ""), ("7", "Luis Rodriguez", "", ""), False),
        (("7", "Ana Lee", "Oak", "2A"), ("8", "Ana Lee", "Oak", "2A"), False),
        (("7", "Ana Lee", "Oak", "2A"), ("7", "Ana Lee", "Elm", "2A"), False),
        (("7", "", "Oak", "2A"), ("7", "", "Oak", "2B"), False),
        (("", "Ana Lee", "Oak", "2A"), ("", "Ana Lee", "Oak", "2B"), False),
    ],
)
def test_which_rows_of_two_rosters_are_one_child(first, second, same):
    with Records("records", create=True) as records:
        ids = [
            enrol_roster(
                records, [dict(zip(("pupil_id", "name", "school", "class"), row, strict=True))], ["r"]
            )
            for row in (first, second)
        ]
    assert (ids[0] == ids[1]) == same


@pytest.mark.parametrize(
    ("file", "found"),
    [
        *[
            ("AnnaLee.m4a", [0]),
            ("3/Lee, Anna - kite (2).wav", [0]),
            ("0012_kite.wav", [0]),
            ("Anna.wav", [1]),
        ],
        *[("Recording 3.wav", []), ("3/unknown.wav", []), ("3 Somebody.wav", []), ("Annabel.wav", [])],
        *[
            ("Anna Lee/3.wav", [0]),
            ("Mary Anna Lee.wav", []),
            ("anna_lee_take2.wav", [0]),
            ("345 Anna Lee.wav", [0, 3]),
        ],
        *[("Tom O'Neil/take.wav", [2, 3]), ("345 Tom ONeil.wav", [3]), ("3.wav", [1])],
    ],
)
def test_files_are_joined_to_a_roster_by_whole_names_and_ids(file, found):
    Path("r.csv").write_text(
        "Class 2\nId;First name;Surname\n12;Anna;Lee\n3;Anna;\n4;Tom;O’Neil\n345;Tom;O'Neil\n", "cp1252"
    )
    assert (
        RosterIndex(read_roster(Path("r.csv"))).find({"id": file.rpartition(".")[0], "file": file}) == found
    )


def test_teams_gives_each_students_last_version_even_if_it_comes_later(unscored):
    root = Path("Class 2 - Student Work")
    copy("reader05-kite", root / "Submitted files/Müller, Zoë/Kite/Version 2/Recording.opus")
    copy("reader07-kite", root / "Submitted files/Zarbonne, Quixley/Kite/Version 1/Recording.opus")
    copy("reader10-kite", root / "Working files/Absent, Ivy/Kite/Recording.opus")
    options = {"text": "passages", "roster": "roster.csv", "round": "fall"}
    assert pipeline.score(root, **options).table["pupil_id"].tolist() == ["102", "101"]
    copy("reader06-kite", root / "Submitted files/Müller, Zoë/Kite/Version 10/Recording.opus")
    table = pipeline.score(root, **options).table
    assert table["info_version"].tolist() == ["10", "1"]
    zoe = pupils().set_index("pupil_id").loc["102"]
    assert (zoe["readings"], zoe["wcpm"]) == (1, table["wcpm"][0])


def test_odk_gives_the_pupil_and_the_date_from_the_row(unscored):
    rows = [
        {
            "SubmissionDate": f"2026-10-0{day}T09:00:00.000Z",
            "child-student_id": code,
            "school-name": "Oak",
            "orf-audio": file,
            "KEY": f"uuid:{day}",
            "ReviewState": state,
        }
        for day, code, file, state in [
            (1, "0101", "17.opus", ""),
            (1, "102", "18.opus", "rejected"),
            (2, "104", "", ""),
        ]
    ]
    copy("reader01-kite", "export/media/17.opus")
    copy("reader05-kite", "export/media/18.opus")
    write_rows("export/egra.csv", rows)
    for data in ("export", "export/egra.csv"):
        table = pipeline.score(data, text="passages", roster="roster.csv").report.pupils
        assert table.query("readings > 0")[["name", "round", "date"]].to_numpy().tolist() == [
            ["Quixley Zarbonne", "2026-10-01", "2026-10-01"]
        ]


def test_seasons_in_one_manifest_are_not_pooled_and_a_missing_file_keeps_its_place(unscored):
    rows = [
        {"file": f"{file}.opus", "student": "Al", "season": name}
        for name, file in (("winter", "late"), ("fall", "fall/103"))
    ]
    table = pipeline.score(write_rows("m.csv", rows), text="passages").report.pupils
    assert table["round"].tolist() == [f"{today()} fall", f"{today()} winter"] and np.isnan(table["wcpm"][1])
    shutil.copy("winter/103.opus", "late.opus")
    pipeline.score("m.csv", text="passages")
    assert pupils()["readings"].tolist() == [1, 1] and pupils()["wcpm"].notna().all()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["03/04/2026", "13/04/2026", ""], ["2026-04-03", "2026-04-13", ""]),
        (["4/13/26", "4/3/26"], ["2026-04-13", "2026-04-03"]),
        (["3 Apr 2026"], ["2026-04-03"]),
        (["03/04/2026"], [""]),
        (["soon"], [""]),
    ],
)
def test_a_date_is_never_guessed(cells, expected, caplog):
    assert read_dates(Corpus(Path("m.csv"), Path(), {"id": cells, "date": cells})) == expected


def test_corrections_reach_every_total_and_outlive_an_edited_passage(school):
    machine = reading_called("101_Quixley").result.counts
    correct("101_Quixley", "mark", "misread", 3)
    mistake = correct("101_Quixley", "mark", "omitted", 5).changes[-1]
    with Records("work/classroom") as records:
        counts = undo(records, reading_called("101_Quixley").id, mistake.id).result.counts
    assert counts["words_correct"] == machine["words_correct"] - 1 and counts["wcpm"] < machine["wcpm"]
    assert pupils().set_index(["round", "pupil_id"])["wcpm"]["winter", "101"] == counts["wcpm"]

    Path("passages/kite.txt").write_text(ROWS["reader01-kite"]["text"].replace("Nina made", "Nina once made"))
    scores = score_round("winter")
    words = scores.words.query("id == '101_Quixley'").set_index("word")["status"]
    assert (words["kite"], words["an"]) == ("misread", "correct")
    assert scores.table.set_index("id")["words_correct"]["101_Quixley"] == counts["words_correct"]

    Path("passages/kite.txt").write_text(
        "A quite different story about a kite that nobody here has read aloud."
    )
    score_round("winter")
    assert not reading_called("101_Quixley").corrections.marks
    Path("passages/kite.txt").write_text(ROWS["reader01-kite"]["text"])
    score_round("winter")
    assert reading_called("101_Quixley").result.counts == counts


def test_a_reading_given_to_another_pupil_stays_hers_and_takes_her_school(school):
    correct("103", "pupil", str(reading_called("101_Quixley").pupil))
    row = score_round("winter").table.set_index("id").loc["103"]
    assert (row["name"], row["pupil_id"], row["grade"]) == ("Quixley Zarbonne", "101", "2")
    table = pupils().query("round == 'winter'").set_index("pupil_id")
    assert table["readings"].to_dict() == {"101": 2, "102": 3, "103": 0, "104": 0}
    assert (table["school"]["101"], table["grade"]["101"]) == ("Oak", "2")


def test_agreement_is_of_the_machines_own_figures(school):
    machine = school["winter"].table.set_index("id")
    offsets = np.array([4.0, -2, 10, 1, 2])
    rows = [
        {
            "id": id,
            "file": row["file"],
            "wcpm": row["wcpm"] - offset,
            "fluency_1": 1 + round(row["fluency"]) % 3,
            "sex": "fm"[n % 2],
        }
        for n, ((id, row), offset) in enumerate(zip(machine.iterrows(), offsets, strict=True))
    ]
    corrected = correct("103", "mark", "omitted", 0).result.counts["wcpm"]
    report = pipeline.score(write_rows("m.csv", rows), text="passages", by="sex").report
    reviewed, given, rated = report.agreement
    overall, girls, boys = given.rows
    assert (overall.bias, overall.mean_error) == pytest.approx((3, 3.8)) and (
        girls.readings,
        boys.readings,
    ) == (3, 2)
    assert overall.limit_high == pytest.approx(3 + 1.96 * offsets.std(ddof=1)) and overall.same_category >= 60
    assert overall.correlation == pytest.approx(np.corrcoef(machine["wcpm"], machine["wcpm"] - offsets)[0, 1])
    assert reviewed.rows[0].bias == pytest.approx(machine["wcpm"]["103"] - corrected)
    assert not rated.same_scale and rated.rows[0].bias is None
    assert len(read_rows(report.path / "agreement.csv")) == 8 and "<svg" in next(
        report.path.glob("pages/agreement*")
    ).read_text("utf-8")


def test_ratings_in_the_records_train_a_scorer_with_no_names(listener, tiny):
    rows = [
        {"file": write_wav(f"all/{n}.wav", speech(n, 2)), "student": f"Child{'abcdef'[n % 6]} Smith"}
        for n in range(12)
    ]
    pipeline.score(write_rows("m.csv", rows))
    with Records("work/classroom") as records:
        scale = Scale(add_scale(records, "Reading expression", 1, 4, ""), 1, 4, "")
        for id in range(1, 13):
            rate(records, id, scale, "Jo", 1 + id % 4)
    pipeline.extract("work/classroom", model=tiny, egemaps=False)
    with Records("work/classroom") as records:
        rate(records, 1, scale, "Al", 4)
    dataset = pipeline.train().evaluation.dataset
    assert (
        dataset.ratings.columns == ("reading_expression_1", "reading_expression_2")
        and len(FeatureCache()) == 12
    )
    assert b"Smith" not in Path("work/cache/index.json").read_bytes()
    pipeline.erase(pupil="childa smith")
    assert len(FeatureCache()) == 10


@pytest.mark.parametrize(
    "text",
    [
        "Grade,Season,Category,WCPM\n2nd,Autumn,Well below,0\n2nd,Autumn,At,50\n"
        "2nd,Autumn,Below,29.5\n2nd,Autumn,Above,85+\n",
        "grade;season;Well below;Below;At;Above\n2;fall;0;29,5;50;85\n3;fall;0;55;73;\n",
    ],
)
def test_benchmarks_come_long_or_wide(text):
    Path("b.csv").write_text(text)
    benchmarks = Benchmarks(read_benchmarks(Path("b.csv")))
    found = benchmarks.find("Grade 2", "Fall 2026", 60)
    assert [found.names[found.band(wcpm)] for wcpm in (0, 49.4, 49.6, 85)] == [
        "Well below",
        "Below",
        "At",
        "Above",
    ]
    assert found.goal == 50 and benchmarks.find("2", "spring", 60) is None


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_roster, "a,b\n1,2\n", "no header row with a column 'name'"),
        (read_roster, "id,name\n1,Al\n01,Bo\n", "rows 2 and 3: both have the id"),
        (read_roster, "name,grade\nLee, Al,2\n", "row 2: has more cells"),
        (read_benchmarks, "grade,category,wcpm\n2,Low,0-20\n", "row 2: 'Low' from '0-20' is no cut-off"),
        (read_benchmarks, "grade,category,wcpm\n2,Low,0\n2,Mid,0\n", "row 3: .*already have"),
    ],
)
def test_a_bad_table_is_named(read, text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(OrfkitError, match=f"t.csv.*{message}"):
        read(Path("t.csv"))


def test_records_that_are_newer_damaged_or_in_the_wrong_place_are_refused():
    write_rows("roster.csv", ROSTER)
    with pytest.raises(OrfkitError, match="holds other files and no records"):
        Records(".", create=True)
    Records("records", create=True).close()
    with closing(sqlite3.connect("records/records.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(OrfkitError, match="a newer orfkit"):
        Records("records")
    Path("records/records.sqlite").write_text("not a database at all" * 100)
    with pytest.raises(OrfkitError, match="damaged"):
        Records("records")
