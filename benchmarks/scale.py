"""How time and memory grow with the corpus, under a tiny random model: `python -m benchmarks.scale`."""

import json
import string
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
from transformers import Wav2Vec2Config, Wav2Vec2ForCTC

from benchmarks.timing import Cost, ask, orfkit, run, serving
from orfkit.cache import FeatureCache
from orfkit.cache.buffer import ShardBuffer
from orfkit.cache.files import digest
from orfkit.cache.listing import Listing
from orfkit.cache.records import SAMPLE_RATE, Features, Frames, Reading
from orfkit.cache.writer import CacheWriter
from orfkit.pipeline.audio import decode
from orfkit.pipeline.output.formatting import size
from orfkit.pipeline.paths import SAMPLE
from orfkit.pipeline.rebuild.joined_readings import write_wav

HUGE = 100_000  # The number of recordings that opening a cache is timed on.
RECORDINGS_PER_SHARD = 100
OTHER_CORPUS = 200  # The recordings that the scorer for `transfer` and `score` learns from.
SLOW_HEADS = ("forest", "aligned", "xvector")
OPEN_CACHE_SCRIPT = """
import sys, time, psutil
from orfkit.cache import FeatureCache
began = time.perf_counter(); cache = FeatureCache(sys.argv[1]); opened = time.perf_counter(); cache.pooled(1)
print(f"{len(cache):,} recordings in {len(cache.catalog.present_shards()):,} shards: opened in {opened - began:.2f} s,",
      f"a layer read in {time.perf_counter() - opened:.2f} s, {psutil.Process().num_fds()} open files,",
      f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")
"""


def tiny_model(folder: Path) -> Path:
    """Save a two-layer wav2vec2 model with random weights in `folder`, and return the folder."""
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    Wav2Vec2ForCTC(Wav2Vec2Config.from_dict(shape | {"conv_dim": [16] * 7})).save_pretrained(folder)
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return folder


def write_corpus(folder: Path, count: int) -> Path:
    """Write `count` one-second clips, rated higher the less hiss they have, and return their manifest's path."""
    speech = np.concatenate([decode.load(path) for path in sorted((SAMPLE.parent / "audio").iterdir())[:8]])
    random = np.random.default_rng(count)
    rows = []
    for number in range(count):
        first = random.integers(len(speech) - SAMPLE_RATE)
        rating = random.uniform(0, 10)
        hiss = random.normal(0, (10.5 - rating) / 1000, SAMPLE_RATE)
        write_wav(folder / f"{number}.wav", 0.8 * speech[first : first + SAMPLE_RATE] + hiss)
        rows.append(
            {
                "file": f"{number}.wav",
                "speaker": number // 10,
                "text": "We go up.",
                "transcript": "we go up",
                "fluency": rating,
            }
        )
    pd.DataFrame(rows).to_csv(folder / "ratings.csv", index=False)
    return folder / "ratings.csv"


def write_huge_cache(source: FeatureCache, folder: Path) -> None:
    """Write a cache in `folder` that holds one recording `HUGE` times, each time under a different key."""
    ids = [f"class{n // 30}/{n:06}" for n in range(HUGE)]
    old = source.listing
    pooled = np.zeros((source.model.layers + 1, source.model.dim), np.float32)
    features = Features(1, 0, 1, 0, 0.02, pooled, pooled, {}, {})
    table = {"start": np.zeros(1)}
    keys = {id: digest(id) for id in ids}
    readings = {id: f"{key}-{key[:16]}" for id, key in keys.items()}
    columns = {name: cells[:1] * HUGE for name, cells in old.table.items()} | {"id": ids}
    folder.mkdir()
    writer = CacheWriter(folder, new=(source.model, source.settings))
    file = source.catalog.files[0]
    writer.note_files([file._replace(id=id, key=key) for id, key in keys.items()])
    writer.set_listing(Listing(old.source, columns, keys, readings, frames=[0]))
    frames = [(0, Frames(source.frames(source.ids[0], 0)[:2]))]
    for number, (id, key) in enumerate(keys.items(), 1):
        writer.add(key, features, frames, {readings[id]: Reading(table, table, {"wcpm": 0}, "")}, {})
        if number % RECORDINGS_PER_SHARD == 0:
            ShardBuffer.flush(writer)  # A real model fills a shard this soon.
    writer.flush()


def commands_for(folder: Path, model: Path, scorer: Path) -> dict[str, Sequence[object]]:
    """Return each command for the corpus in `folder`, in an order that works. `scorer` is of another corpus."""
    manifest, out = folder / "corpus/ratings.csv", folder / "out"
    cache, records = ("--cache", folder / "cache"), ("--records", folder / "records")
    return {
        "extract": ("extract", manifest, "--model", model, *cache),
        "info": ("info", *cache),
        "train": ("train", "--out", out / "vanilla", *cache),
        "train --head fusion": ("train", "--head", "fusion", "--out", out / "fusion", *cache),
        "sweep": ("sweep", "--head", "fusion", "--out", out / "sweep", *cache),
        "compare": ("compare", out / "vanilla", out / "fusion", "--out", out / "compare"),
        "transfer": ("transfer", scorer, "--out", out / "transfer", *cache),
        "probe": ("probe", "--out", out / "probe", *cache),
        "export": ("export", "--out", out / "export", *cache),
        "score": ("score", manifest, "--scorer", scorer, "--out", out / "score", *records, *cache),
        "report": ("report", "--out", out / "report", *records),
        "serve": ("serve", "--scorer", scorer, *records),
        "erase": ("erase", "--pupil", 7, "--yes", *records, *cache),
        **{f"--head {head}": ("train", "--head", head, "--out", out / head, *cache) for head in SLOW_HEADS},
        "--frame-stack 32": ("train", "--frame-stack", 32, "--out", out / "stack", *cache),
    }


def serve_pages(arguments: Sequence[object]) -> Cost:
    """Return the cost of starting `serve` and asking for its largest pages."""
    began = time.perf_counter()
    with serving(*arguments) as (address, process):
        for page in ("", "summary", "agreement", "queue"):
            ask(address + page)
        return Cost(time.perf_counter() - began, psutil.Process(process).memory_info().rss, "")


def measure(work: Path, sizes: Sequence[int], only: Sequence[str]) -> None:
    """Print each command's time and memory at each corpus size, and the cost of opening a huge cache."""
    model, scorer = work / "model", work / "scorer"
    if not scorer.exists():
        other = write_corpus(work / "other", OTHER_CORPUS)
        run(orfkit("extract", other, "--model", tiny_model(model), "--cache", work / "other/cache"))
        run(orfkit("train", "--head", "fusion", "--cache", work / "other/cache", "--out", scorer))
    for count in sizes:
        folder = work / str(count)
        if not (folder / "corpus/ratings.csv").exists():
            write_corpus(folder / "corpus", count)
        for name, command in commands_for(folder, model, scorer).items():
            if not only or name in only:
                cost = serve_pages(command[1:]) if name == "serve" else run(orfkit(*command))
                print(f"{count:,} recordings, {name}: {cost.seconds:.1f} s, {size(cost.memory)}", flush=True)
        pages = (page.stat().st_size for page in folder.rglob("*.html"))
        print("The largest page:", size(max(pages, default=0)), flush=True)
    if not only or "open" in only:
        with tempfile.TemporaryDirectory(dir=work) as name:
            write_huge_cache(FeatureCache(work / "other/cache"), Path(name, "huge"))
            print(run([sys.executable, "-c", OPEN_CACHE_SCRIPT, str(Path(name, "huge"))]).output)


@click.command()
@click.option(
    "--only", help="Some rows' names, or `open`, with commas between. Later rows need the earlier ones."
)
@click.option("--sizes", default="2500,25000", show_default=True, help="The numbers of recordings.")
@click.option(
    "--work", type=Path, help="A folder that keeps the corpora and results, for a later run with --only."
)
def main(sizes: str, only: str | None, work: Path | None) -> None:
    Path("work").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir="work") as name:
        measure(work or Path(name), list(map(int, sizes.split(","))), only.split(",") if only else ())


if __name__ == "__main__":
    main()
