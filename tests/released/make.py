"""Store a small cache, a scorer of each head and their predictions, as the installed release writes them.

Run it once for each release, from `tests/`: `python -m released.make FOLDER`. Then copy FOLDER here under the
release's number. `test_released.py` checks that every later version still opens it.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from checkpoints import save_checkpoint
from corpora import edit_rows, write_corpus

from orfkit import pipeline
from orfkit.cache import FeatureCache

XVECTOR = {"head": "xvector", "levels": "3,6"}
SCORERS = {
    "vanilla": {"layer": 2},
    "vanilla-learned-levels": {"layer": "learned", "levels": "3,6"},
    "vanilla-frame-stack": {"layer": "learned", "frame_stack": "8,4"},
    "aligned": {"head": "aligned", "frame_stack": "8"},
    "forest": {"head": "forest"},
    "fusion": {"head": "fusion"},
    "xvector-layers": XVECTOR | {"layer": "learned"},
    **{
        f"xvector-{pooling}": {"head": "xvector", "loss": "ccc", "pooling": pooling, "input": "voicing"}
        for pooling in ("flatten", "stats", "gated", "attention", "attention-stats")
    },
}


def main(folder):
    corpus, model = folder / "corpus", save_checkpoint(folder / "model", "group-norm", layers=2)
    manifest = write_corpus(corpus, speakers=8, each=2, seconds=0.8)
    edit_rows(
        manifest,
        lambda i, row: {
            "text": "Nina made a kite.",
            "transcript": "nina made a kite" if i % 3 else "nina hid a",
            "split": "test" if i < 4 else "train",
            "fold": "" if i < 4 else i // 2 % 3,
        },
    )
    pipeline.extract(manifest, cache=folder / "cache", model=model, augment=1)
    cache = FeatureCache(folder / "cache")
    for name, options in SCORERS.items():
        run = pipeline.train(cache=cache.path, out=corpus / name, **options)
        (saved := folder / "scorers" / name).mkdir(parents=True)
        for file in ("scorer.json", "scorer.safetensors"):
            shutil.copy(run.path / file, saved)
        run.scorer.predict(cache).to_csv(saved / "predicted.csv")
    id = cache.ids[1]
    np.savez_compressed(
        folder / "contents.npz",
        pooled=cache.pooled(2),
        pooled_sd=cache.pooled_sd(1),
        functionals=cache.functionals,
        measures=cache.measures,
        frames=cache.frames(id, 2),
        word_vectors=cache.word_vectors(id, 2),
        word_starts=cache.words(id)["start"],
        pitch=cache.contour(id, "pitch").values,
        copy=cache.descriptors(id, 1).values,
    )
    shutil.rmtree(corpus)
    for name in ("results.txt", ".lock"):
        (cache.path / name).unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
