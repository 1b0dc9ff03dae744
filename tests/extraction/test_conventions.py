"""Workbooks, other names for `file`, Kaldi folders and the speechocean762 release."""

import json
from pathlib import Path

import numpy as np
import pytest
from corpora import RATE, encode, speech, write_wav
from openpyxl import Workbook

from orfkit import pipeline
from orfkit.cache import FeatureCache, OrfkitError
from orfkit.pipeline.audio import decode
from orfkit.pipeline.corpus.sources import read_corpus


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def test_a_workbook_reads_as_it_is_shown():
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Class 3")
    for row in (
        ["Autumn"],
        [],
        ["ID", " File", "Fluency"],
        [1, "a.wav", 7.5],
        [],
        [2, "b.wav", None],
        [30.0, "c", 8],
    ):
        sheet.append(row)
    sheet["A4"].number_format = sheet["A6"].number_format = "0000"
    book.save("m.xlsx")
    table = {"id": ["0001", "0002", "30"], "file": ["a.wav", "b.wav", "c"], "fluency": ["7.5", "", "8"]}
    assert read_corpus("m.xlsx").table == table
    book.copy_worksheet(sheet)
    book.save("m.xlsx")
    with pytest.raises(OrfkitError, match="'Class 3', 'Class 3 Copy' each hold such a table"):
        read_corpus("m.xlsx")
    write({"m.xlsx": "file\na.wav"})
    with pytest.raises(OrfkitError, match="cannot be read as a workbook"):
        read_corpus("m.xlsx")


@pytest.mark.parametrize("column", ["file_name", "Path", "wav_path"])
def test_the_fields_names_for_the_file_column(column):
    write({"set/metadata.csv": f"{column},speaker\na.wav,s1"})
    assert read_corpus("set").table == {"id": ["a"], "file": ["a.wav"], "speaker": ["s1"]}


@pytest.mark.parametrize(
    "cell", ["audio/Take.1", "AUDIO/take.1.wav", r".\audio\Take.1.WAV", r"C:\Users\Ann\study\audio\Take.1"]
)
def test_a_file_is_found_as_people_name_it(cell):
    write({"audio/Take.1.WAV": "", "audio/Take.1.txt": "", "m.csv": f"file\n{cell}"})
    corpus = read_corpus("m.csv")
    assert corpus.path(corpus.table["file"][0]) == Path.cwd() / "audio/Take.1.WAV"
    assert corpus.table["id"][0].lower().endswith("audio/take.1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\nfile,fluency\na.wav,1\n\nb.wav,2\nc.wav,absent",
            "row 6: .*'absent' in column 'fluency'.*blank",
        ),
        (
            "file,speaker,split\na.wav,Ann,Train\nb.wav,ann,TEST",
            "row 3: .*'ann' in train and test, by column 'split'",
        ),
        ("file,x_1,x_2\na.wav,1,2\nb.wav,2,absent\nc.wav,3,absent", "row 3: .*'absent' in column 'x_2'"),
        ("file\nD:/fall/a.wav\nD:/spring/a.wav", "both D:/fall/a.wav and D:/spring/a.wav could mean it"),
        ("path,file_name\naudio,a.wav", "Call the right one 'file'"),
        ("file\na", "could be a.mp3 or a.wav"),
        ("file,segment_start,segment_end\na.wav,5,2", "from '5' to '2'"),
    ],
)
def test_what_is_ambiguous_is_refused_before_a_model_loads(content, message, tiny):
    write({"m.csv": content, "a.wav": "", "a.mp3": ""})
    with pytest.raises(OrfkitError, match=message):
        pipeline.extract("m.csv", model=tiny)


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.m4a", "aac"), ("a.mp3", "libmp3lame")])
def test_a_segment_is_that_part_of_the_file(name, codec):
    path = encode(name, speech(0, 8), codec)
    whole, part = decode.load(path), decode.load(path, 3.25, 5.5)
    assert np.corrcoef(part, whole[int(3.25 * RATE) : int(5.5 * RATE)])[0, 1] > 0.99
    with pytest.raises(decode.UnusableAudio, match="ends before its segment"):
        decode.load(path, 6, 20)


def test_kaldi_segments_give_the_features_of_cut_files(tiny):
    samples = decode.load(write_wav("recipe/wav/session.wav", speech(0, 8)))
    write_wav("cut.wav", samples[3 * RATE : 5 * RATE])
    files = {
        "wav.scp": "session wav/session.wav\n",
        "segments": "u1 session 0.0 3\nu2\tsession 3 5\nu3 session 5 -1\n",
        "utt2spk": "u1 ann\nu2 ann\nu3 ben\n",
        "spk2age": "ann 7\nben 8\n",
        "text": "u1 ONE TWO\nu2\n",
    }
    write({f"recipe/data/all/{name}": content for name, content in files.items()})
    pipeline.extract("recipe/data/all", model=tiny)
    pipeline.extract("cut.wav", model=tiny, cache="cut")
    cache, cut = FeatureCache(), FeatureCache("cut")
    assert cache.table["age"].to_dict() == {"u1": "7", "u2": "7", "u3": "8"}
    assert cache.times["duration"].tolist() == [3, 2, 3]
    np.testing.assert_allclose(cache.pooled(2)[1], cut.pooled(2)[0], atol=2e-3)
    np.testing.assert_allclose(cache.contour("u2", "pitch").times, cut.contour("cut", "pitch").times + 3)
    assert pipeline.extract().extracted == 0 and len(pipeline.export().measures) == 3


@pytest.mark.parametrize(
    "ctm",
    [
        "u1 A 0.5 0.4 one\nu2 A 0.25 0.5 two\nu2 A 1.0 0.5 three\n",
        "tape A 0.5 0.4 one\ntape A 3.25 0.5 two\ntape A 4.0 0.5 three\n",
    ],
    ids=["by utterance", "by recording"],
)
def test_a_ctm_lands_at_the_same_times_however_it_is_keyed(tiny, ctm):
    write_wav("data/monday.wav", speech(0, 8))
    files = {"wav.scp": "tape monday.wav", "segments": "u1 tape 0 3\nu2 tape 3 5", "all.ctm": ctm}
    write({f"data/{name}": text for name, text in (files | {"utt2words": "u1 all.ctm\nu2 all.ctm"}).items()})
    pipeline.extract("data", model=tiny, egemaps=False)
    cache = FeatureCache()
    assert cache.problems == {} and cache.recording_end("u2") == 5
    assert cache.spoken("u1")[["said", "start"]].to_numpy().tolist() == [["one", 0.5]]
    assert cache.spoken("u2")[["said", "start"]].to_numpy().tolist() == [["two", 3.25], ["three", 4]]


def test_a_piped_entry_is_never_run():
    write({"data/wav.scp": "u1 touch ran |\n"})
    with pytest.raises(OrfkitError, match="'u1' is a command"):
        pipeline.extract("data")
    assert not Path("ran").exists()


def test_the_speechocean_release_is_tested_on_its_official_split(tiny):
    scores, files = {}, {}
    for number in range(24):
        speaker, split = f"{number // 2:04}", "test" if number < 6 else "train"
        id = f"0{speaker}{number:04}"
        write_wav(f"so/WAVE/SPEAKER{speaker}/{id}.WAV", speech(number, 1))
        scores[id] = {
            "text": "HI",
            "words": [],
            "fluency": [number % 7, 5, 5, 5, 6],
            "prosodic": [1, 2, 3, 4, 5],
        }
        for name, line in {
            "wav.scp": f"WAVE/SPEAKER{speaker}/{id}.WAV",
            "utt2spk": speaker,
            "text": "HI",
        }.items():
            files[f"so/{split}/{name}"] = files.get(f"so/{split}/{name}", "") + f"{id}\t{line}\n"
    write(files | {"so/resource/scores-detail.json": json.dumps(scores)})
    pipeline.extract("so", model=tiny)
    result = pipeline.train(target="fluency").evaluation
    assert result.predictions["id"].tolist() == list(scores)[:6] and len(result.dataset.ratings.columns) == 5
    assert read_corpus("so/test").table["fluency_1"] == list("012345")
