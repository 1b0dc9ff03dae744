"""What other machines do differently, staged on this one."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from classrooms import ROWS, audio
from corpora import orfkit, read_rows, write_corpus

from orfkit import pipeline


def python(code):
    Path("script.py").write_text(code)
    return subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=300)


def test_score_runs_where_opensmile_does_not_load_and_extract_says_what_to_do(listener, tiny):
    Path("broken").mkdir()
    Path("broken/opensmile.py").write_text("raise OSError('wrong architecture')")
    Path("kite.txt").write_text(ROWS["reader01-kite"]["text"])
    environment = os.environ | {"PYTHONPATH": str(Path("broken").resolve())}
    assert (
        orfkit(
            "score", audio("reader01-kite"), "--text", "kite.txt", "--out", "out", env=environment
        ).returncode
        == 0
    )
    assert float(read_rows("out/scores.csv")[0]["wcpm"]) > 100
    result = orfkit("extract", audio("reader01-kite"), "--model", tiny, env=environment)
    assert result.returncode == 1 and "NO_EGEMAPS=1" in result.stderr and "Traceback" not in result.stderr


def test_processes_may_be_spawned_as_on_windows_and_macos(tiny):
    write_corpus(Path("corpus"))
    result = python(f"""
import multiprocessing
from orfkit import cache, pipeline

def rows(features):
    return len(features.pooled(1))

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    pipeline.extract("corpus/ratings.csv", model={str(tiny)!r})
    with multiprocessing.Pool(1) as pool:
        print(pool.map(rows, [cache.FeatureCache()]))
""")
    assert result.stdout == "[4]\n", result.stderr


def test_a_result_that_is_open_in_a_spreadsheet_is_kept_and_named(rated):
    before = (pipeline.export(out="out").path / "measures.csv").read_bytes()
    # Windows refuses to rename a folder while a file in it is open.
    result = python("""
import sys
from orfkit.pipeline.cli import main

def refuse(event, arguments):
    if event == "os.rename" and str(arguments[0]).endswith("out"):
        raise PermissionError(13, "Access is denied", str(arguments[0]))

sys.addaudithook(refuse)
sys.argv = ["orfkit", "export", "--out", "out"]
main()
""")
    assert (
        result.returncode == 1
        and "out: Access is denied" in result.stderr
        and "close any program" in result.stderr
    )
    assert Path("out/measures.csv").read_bytes() == before and not list(Path().glob(".orfkit-*"))


def test_without_the_default_model_it_gives_a_line_that_works(base_model):
    write_corpus(Path("my class"), speakers=1, each=1)
    Path("hub").mkdir()
    stored = base_model.folder.parents[1]
    Path("hub", stored.name).symlink_to(stored)
    offline = os.environ | {"HF_HUB_CACHE": str(Path("hub").resolve()), "HF_HUB_OFFLINE": "1"}
    *_, with_make, with_orfkit = orfkit("extract", "my class/ratings.csv", env=offline).stderr.splitlines()
    assert shlex.split(with_make) == [
        "make",
        "extract",
        "MODEL=facebook/wav2vec2-base-960h",
        "DATA=my class/ratings.csv",
    ]
    assert orfkit(*shlex.split(with_orfkit)[1:], env=offline).returncode == 0
