"""The layout, the Makefile and the docs."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from corpora import read_rows

import orfkit.heads
import orfkit.pipeline
from orfkit.pipeline.paths import SAMPLE

ROOT = Path(__file__).parents[1]
TOP_FOLDERS = ["cache", "heads", "probes", "pipeline"]
# Within each package, a part may import only those that are listed before it.
ORDER = {
    "orfkit": TOP_FOLDERS,
    "orfkit.heads": "data training head evaluation models migration registry scorer".split(),
    "orfkit.pipeline": (
        "paths devices output audio encoders reading corpus extraction experiments classroom rebuild sample "
        "commands cli"
    ).split(),
}
AUDIO_LIBRARIES = {"transformers", "av", "opensmile", "parselmouth"}
SOURCES = [path for folder in TOP_FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]


def module_name(path):
    return ["orfkit", *path.relative_to(ROOT).with_suffix("").parts]


def imports(path):
    """Every name that a file imports, even inside a function, split at its dots."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def imports_between_siblings():
    """For each package, the parts of it that each of its parts imports. A package's own __init__ is no part."""
    graphs = defaultdict(lambda: defaultdict(set))
    for path in SOURCES:
        ours = module_name(path)
        for theirs in (name for name in imports(path) if name[0] == "orfkit"):
            depth = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
            if depth and ours[depth] != "__init__" and ROOT.joinpath(*theirs[1:depth]).is_dir():
                graphs[".".join(ours[:depth])][ours[depth]].add(theirs[depth])
    return graphs


def test_imports_only_point_down():
    graphs = imports_between_siblings()
    for package, order in ORDER.items():
        for part, imported in graphs[package].items():
            assert imported & set(order) <= set(order[: order.index(part)]), f"{package}.{part}"
    for graph in graphs.values():
        TopologicalSorter(graph).prepare()  # This raises if any folders or modules import each other.


def test_only_the_pipeline_imports_audio_libraries_and_only_the_cache_its_index():
    for path in SOURCES:
        names, top = list(imports(path)), module_name(path)[1]
        assert top == "pipeline" or not {name[0] for name in names} & AUDIO_LIBRARIES, path
        assert top == "cache" or ["orfkit", "cache", "index"] not in [name[:3] for name in names], path


def test_each_folder_is_small_and_is_installed():
    folders = Counter(path.parent for path in SOURCES if path.stem != "__init__")
    assert max(folders.values()) <= 12
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"][
        "packages"
    ]
    assert set(packages) == {".".join(module_name(path)[:-1]) for path in SOURCES}


def test_dir_lists_the_public_names():
    assert {"extract", "score", "train"} <= set(dir(orfkit.pipeline)) and "evaluate" in dir(orfkit.heads)
    for package in (orfkit.pipeline, orfkit.heads):
        assert all(callable(getattr(package, name)) for name in dir(package))


def test_help_and_info_import_nothing_heavy(rated):
    code = "import sys, orfkit.pipeline.commands.app as c; c.app(['info'], standalone_mode=False); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "h5py" in modules and not modules & {"torch", "pandas", "matplotlib", *AUDIO_LIBRARIES}


USES_THE_NEW_ENCODER = """
import transformers
from orfkit.cache import FeatureCache
from orfkit.pipeline import extract
from orfkit.pipeline.encoders.families import FAMILIES
from orfkit.pipeline.paths import SAMPLE

FAMILIES["wav2vec2-bert"] = Wav2Vec2BertFamily()
config = transformers.Wav2Vec2BertConfig(hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
transformers.Wav2Vec2BertModel(config).save_pretrained("bert")
extract(SAMPLE.parent / "audio/reader01-kite.opus", model="bert", egemaps=False)
cache = FeatureCache()
seconds = cache.times["end"].item() - cache.times["start"].item()
assert abs(len(cache.frames("reader01-kite", 2)) - 50 * seconds) < 2
"""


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
            "assert train(cache='work/demo/cache', head='pace').evaluation.test['pearson'] > 0.5\n"
            + USES_THE_NEW_ENCODER
        )
    result = subprocess.run([sys.executable, "-c", "\n".join(examples)], capture_output=True, text=True)
    assert examples and result.returncode == 0, result.stderr
