import csv
from pathlib import Path

import numpy as np
import pytest
from corpora import encode, speech, write_rows
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orfkit.cache import OrfkitError
from orfkit.heads.data.ratings import find_targets, read_ratings
from orfkit.pipeline.corpus.documents import read_text
from orfkit.pipeline.corpus.sources import read_corpus

CLEAN = "file,speaker,fluency\na/0001.wav,Zoë,7.5\na/0002.wav,007,\n"
SAVED = {
    "clean": CLEAN.encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Excel on Windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace("7.5", "7,5").encode(),
    "from a chat": f"```csv\n{CLEAN}```\n".encode(),
    "with a total": f"{CLEAN}Total,,7.5\n".encode(),
    "full-width digits": CLEAN.replace("7.5", "\uff17\uff0e\uff15").encode(),
    "typed": b"Autumn, class 3\n\n File , SPEAKER,Fluency\na/0001.wav, Zoe\xcc\x88 ,7.5\n,,\na/0002.wav,007,NA",
}


def read(content):
    Path("m.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus("m.csv").table


@pytest.mark.parametrize("kind", SAVED)
def test_a_manifest_as_people_save_it_reads_like_the_clean_one(kind):
    table = read(SAVED[kind])
    assert table["id"] == ["a/0001", "a/0002"]
    assert table["speaker"] == ["Zoë", "007"]
    np.testing.assert_array_equal(read_ratings(table, None, "m.csv").values, [[7.5], [np.nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.wav,s1,7\n", "no header row with a column 'file'"),
        ("file\n", "no rows"),
        ('file\ttext\na\t"Stop, he said\nb\t"Go, she said\n', "row 2: a quotation mark is never closed"),
        ('file,text,fluency\na,one,1\nb,"two,2', "row 3: a quotation mark is never closed"),
        ("file,File\na,b\n", "two columns are called 'file'"),
        ("id,file\n1,a.wav\n1,b.wav\n", "rows 2 and 3: both have the id '1'"),
        ("file,speaker\n,s1\n", "row 2: column 'file' is blank"),
        ("file,text\na.wav,one, two\n", "row 2: has more cells"),
        ('file,text\na.wav,"one\nb.wav,two\n', "row 2: a quotation mark is never closed"),
    ],
)
def test_an_ambiguous_manifest_is_refused_by_row(content, message):
    with pytest.raises(OrfkitError, match=f"m.csv.*{message}"):
        read(content)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('0129aé=;"’ ,.', min_size=1).map(str.strip).filter(bool), min_size=1, unique=True))
def test_ids_stay_the_text_that_was_written(ids):
    path = write_rows("m.csv", [{"id": id, "file": "a.wav"} for id in ids])
    assert read_corpus(path).table["id"] == ids


CELL = st.text("ab Zé0,;.\"'", max_size=5).map(str.strip)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([[], [["Class 3"], []]]),
)
def test_any_table_reads_the_same_however_it_is_saved(cells, delimiter, encoding, newline, title):
    rows = [[f"{number}.wav", *pair] for number, pair in enumerate(cells)]
    with Path("m.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=newline)
        writer.writerows([*title, ["FILE ", "Speaker", " text"], *rows, ["", "", ""]])
    table = read_corpus("m.csv").table
    assert list(map(list, zip(table["file"], table["speaker"], table["text"], strict=True))) == rows


def test_a_passage_may_span_lines():
    text = "The cat sat,\nand the dog came in,\nand left."
    assert read_corpus(write_rows("m.csv", [{"file": "a.wav", "text": text}])).table["text"] == [text]


def test_different_scores_are_not_taken_for_raters():
    table = {"id": ["a", "b"], "reading_rate": ["90", "120"], "reading_accuracy": ["0.8", "0.9"]}
    assert find_targets(table) == ["reading_rate", "reading_accuracy"]
    with pytest.raises(OrfkitError, match="not on one scale"):
        read_ratings({"id": ["a", "b"], "x_anna": ["90", "20"], "x_ben": ["4", "1"]}, "x", "m")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))
    | st.text("Add ½¼°£é’ cup.", min_size=1)
)
def test_valid_utf8_is_never_misread(text):
    Path("a.txt").write_bytes(text.encode())
    assert read_text(Path("a.txt")) == text


def test_a_folders_files_are_read_by_content_or_named(caplog):
    Path("class").mkdir()
    encode("class/no extension", speech(), "libmp3lame", format="mp3")
    encode("class/memo.qta", speech(), "aac", format="mov")
    encode("class/take.2", speech(), "flac", format="flac")
    for name in ("notes.txt", "LICENSE", "Thumbs.db"):
        Path("class", name).write_text("Ann was away on Monday. " * 50)
    assert read_corpus("class").table["id"] == ["memo", "no extension", "take.2"]
    assert "2 files with no sound: LICENSE, notes.txt" in caplog.text


@pytest.mark.parametrize(
    ("suffixes", "targets"),
    [
        ("fall spring", "fall spring"),
        ("autumn summer", "autumn summer"),
        ("pre post", "pre post"),
        ("t1 t2", "t1 t2"),
        ("2025 2026", "2025 2026"),
        ("term_1 term_2", "term_1 term_2"),
        ("april june", "april june"),
        ("fall_1 fall_2 spring_1 spring_2", "fall spring"),
    ],
)
def test_occasions_are_not_raters(suffixes, targets):
    table = {"id": ["a"]} | {f"fluency_{suffix}": ["1"] for suffix in suffixes.split()}
    assert find_targets(table) == [f"fluency_{target}" for target in targets.split()]
    with pytest.raises(OrfkitError, match=f"--target one of: fluency_{targets.split()[0]}, "):
        read_ratings(table, "fluency", "m")


def test_a_rater_may_be_called_april():
    assert find_targets({"id": ["a"], "fluency_april": ["1"], "fluency_ben": ["2"]}) == ["fluency"]


def test_a_folder_gives_its_audio_and_passes_over_hidden_files():
    for name in ("b/x.WAV", "a.mp3", "a.wav", "._a.mp3", ".trash/y.wav", "notes.pdf"):
        Path("class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("class", name).touch()
    assert read_corpus("class").table["id"] == ["a.mp3", "a.wav", "b/x"]


def test_targets_are_told_from_other_columns():
    names = "id file speaker age student_id fluency_1 fluency_anna fluency_sd reading_rate"
    table = {name: ["1"] for name in names.split()} | {"town": ["Pune"]}
    assert find_targets(table) == ["fluency", "reading_rate"]
    assert read_ratings(table, "Fluency", "m").columns == ("fluency_1", "fluency_anna")
    with pytest.raises(OrfkitError, match="--target: fluency, reading_rate"):
        read_ratings(table, None, "m")


def test_a_word_among_ratings_is_named():
    with pytest.raises(OrfkitError, match="'c' has 'absent' in column 'fluency'"):
        read_ratings({"id": ["a", "b", "c"], "fluency": ["1", "2", "absent"]}, None, "m")
