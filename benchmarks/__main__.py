"""`make bench`: run the speed and fidelity benchmarks."""

import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import click
import torch

from benchmarks import commands, encoder, extraction, fidelity, scoring, training
from benchmarks.timing import orfkit, run
from orfkit.cache import FeatureCache
from orfkit.heads.data.rated_dataset import RatedDataset
from orfkit.pipeline.corpus.sources import read_corpus
from orfkit.pipeline.encoders.hub import BASE_MODEL
from orfkit.pipeline.paths import SAMPLE

TRAININGS = {"train": training.train, "sweep": training.sweep, "frame-stack": training.frame_stack}
CLASS_SIZE = 12
PARTS = ("extract", "score", "serve", "encoder", "commands", *TRAININGS, "fidelity")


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
        if "extract" in parts:
            extraction.compare(files, model, scratch / "extract")
        if "score" in parts:
            for readers in (1, CLASS_SIZE):
                scoring.score_a_class(corpus, readers, scratch / f"class{readers}")
        if "serve" in parts:
            scoring.stop_to_result(scratch)
        if "encoder" in parts:
            encoder.main(torch.device("cpu"))
        if {"commands", *TRAININGS} & set(parts):
            folder = cache or scratch / "cache"
            if not cache:
                cost = run(orfkit("extract", data, "--model", model, "--cache", folder))
                print(f"\nExtracting {len(files):,} recordings: {cost.seconds:.0f} s", flush=True)
            features = FeatureCache(folder)
            dataset = RatedDataset.of(features, target)
            if "commands" in parts:
                commands.measure(features, dataset.ratings.target, files, scratch)
            for part, benchmark in TRAININGS.items():
                if part in parts:
                    benchmark(features, dataset, scratch)
        if "fidelity" in parts:
            fidelity.compare(files, model)


if __name__ == "__main__":
    main()
