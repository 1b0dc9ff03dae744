"""`make bench`"""

import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import click
import torch

from benchmarks import extraction, fidelity, training
from benchmarks.timing import orfkit, run
from orfkit.pipeline.corpus import SAMPLE, read_corpus
from orfkit.pipeline.encoder.checkpoint import BASE_MODEL

PARTS = ("extract", "extract-avx2", "train", "fidelity")


@click.command()
@click.option("--data", default=str(SAMPLE), help="A manifest. The default is too small to time training on.")
@click.option("--cache", help="A cache of that manifest with frames, to save making one.")
@click.option("--target")
@click.option("--model", default=BASE_MODEL)
@click.option("--only", default=",".join(PARTS), show_default=True)
def main(data: str, cache: str | None, target: str | None, model: str, only: str) -> None:
    parts = only.split(",")
    if unknown := set(parts) - set(PARTS):
        raise click.BadParameter(f"{', '.join(unknown)}; give some of {', '.join(PARTS)}")
    corpus = read_corpus(data)
    files = [corpus.path(file) for file in corpus.table["file"]]
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "opensmile", "h5py"))
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {os.cpu_count()} cores; {packages}; {model}")
    Path("work").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="work") as name:
        scratch = Path(name)
        for part in ("extract", "extract-avx2"):
            if part in parts:
                extraction.compare(files, model, scratch / part, avx2=part.endswith("avx2"))
        if "train" in parts:
            if cache is None:
                cache = str(scratch / "cache")
                run(orfkit("extract", data, "--model", model, "--cache", cache))
            training.compare(cache, target, scratch)
        if "fidelity" in parts:
            fidelity.compare(files, model)


if __name__ == "__main__":
    main()
