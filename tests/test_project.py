"""The layout, the Makefile and the docs."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from corpora import read_rows

from orfkit.pipeline.corpus import SAMPLE

ROOT = Path(__file__).parents[1]
LEVELS = ["cache", "heads", "probes", "pipeline"]
AUDIO_LIBRARIES = {"transformers", "av", "opensmile", "parselmouth"}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", LEVELS[:-1])
def test_imports_only_point_down(folder):
    names = [name.split(".") for name in imports(folder)]
    assert {name[1] for name in names if name[0] == "orfkit"} <= set(LEVELS[: LEVELS.index(folder) + 1])
    assert not {name[0] for name in names} & AUDIO_LIBRARIES


def test_help_and_info_import_nothing_heavy(rated):
    code = "import sys, orfkit.pipeline.cli.app as c; c.app(['info'], standalone_mode=False); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "h5py" in modules and not modules & {"torch", "pandas", "matplotlib", *AUDIO_LIBRARIES}


def make(*arguments):
    """In the test's own folder, with the environment that runs the tests."""
    options = ["-f", ROOT / "Makefile", "-o", "setup", f"VENV={sys.prefix}"]
    result = subprocess.run(["make", *options, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def test_the_owners_three_commands_run_on_24_layers_after_the_demo(sample_cache, checkpoints):
    shutil.copytree(sample_cache, "work/demo/cache")
    output = make("demo")
    assert "ratings come from a script" in output
    assert all(
        f"work/demo/{name}" in output.split("The demo wrote")[1] for name in ("train", "sweep", "probe")
    )
    assert [row["head"] for row in read_rows("work/demo/sweep/sweep.csv")] == ["vanilla"] * 15 + [
        "aligned",
        "forest",
    ]
    assert "taking the bundled sample" in make("extract", f"MODEL={checkpoints['pre-norm']}")
    assert "24 layers" in make("train", "LAYER=17")
    make("probe")
    assert len(list(Path("work").glob("train/fluency-vanilla-17-*/metrics.json"))) == 1
    assert len(list(Path("work").glob("probe/*/probe.png"))) == 1


@pytest.mark.parametrize("kind", ["group-norm", "no-ctc"])
def test_make_passes_awkward_names_as_text(rated, checkpoints, kind):
    folder = rated.parent.rename("Zoë's $(shell touch made) `touch ran`; class")
    cache = "CACHE=a $HOME cache"
    output = make("extract", f"DATA={folder}/ratings.csv", f"MODEL={checkpoints[kind]}", cache, "NO_TRIM=1")
    assert "--no-trim" in output and Path("a $HOME cache/index.json").exists()
    assert "layer 17" in make("sweep", "LAYER=17", cache)
    assert "layer 17" in make("probe", "LAYER=17", cache)
    assert not Path("made").exists() and not Path("ran").exists()


def test_the_sample_is_small_and_knows_every_word():
    files = [path for path in SAMPLE.parent.rglob("*.*") if path.suffix in (".opus", ".csv")]
    assert sum(path.stat().st_size for path in files) <= 3_000_000
    recordings, words = read_rows(SAMPLE), read_rows(SAMPLE.with_name("words.csv"))
    assert len({row["speaker"] for row in recordings}) >= 12
    assert [w["word"] for w in words] == [word for row in recordings for word in row["text"].split()]
    assert {w["status"] for w in words} == {"correct", "misread", "omitted"}
    assert any(" " in w["said"] for w in words)


@pytest.mark.parametrize("page", ["architecture.md", "cache.md", "python.md"])
def test_the_docs_examples_run(sample_cache, page):
    shutil.copytree(sample_cache, "work/demo/cache")
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL
    )
    if page == "architecture.md":
        examples.append(
            "from orfkit.heads.registry import HEADS; from orfkit.pipeline import train; HEADS['pace'] = Pace\n"
            "assert train(cache='work/demo/cache', head='pace').evaluation.test['pearson'] > 0.5"
        )
    result = subprocess.run([sys.executable, "-c", "\n".join(examples)], capture_output=True, text=True)
    assert examples and result.returncode == 0, result.stderr
