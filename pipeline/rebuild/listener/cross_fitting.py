"""Hearing each training recording with heads that never heard its speaker.

A head is too sure of the speech that it learned from. So the judge and the bundled scorer learn from two stand-ins,
each trained on half of the speakers and run on the other half.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed

from orfkit.cache import Contour
from orfkit.pipeline.encoders.listener_heads import ListenerHeads
from orfkit.pipeline.rebuild.joined_readings import Rated
from orfkit.pipeline.rebuild.listener.heads import heard_contours, save_heads, train_heads
from orfkit.pipeline.rebuild.listener.material import (
    SYNTHETIC_SPEAKER,
    Material,
    held_out_speakers,
    is_well_read,
)

SHIPPED, HALVES = "all", ("first-half", "second-half")


def heads_file(work: Path, name: str) -> Path:
    return work / f"heads-{name}.safetensors"


def train_all_heads(material: Material, work: Path) -> None:
    """Train the shipped heads and the two stand-ins side by side, unless they are already in the folder `work`."""
    first, second = _halves(material)
    groups = {SHIPPED: first + second, HALVES[0]: first, HALVES[1]: second}
    jobs = [
        delayed(_train)(material.cache.path, recordings, heads_file(work, name))
        for name, recordings in groups.items()
        if not heads_file(work, name).exists()
    ]
    Parallel(n_jobs=-1)(jobs)


def heard_by_strangers(
    material: Material, work: Path, recordings: Sequence[Rated]
) -> Iterator[tuple[Rated, dict[str, Contour]]]:
    """Yield each recording with its contours, from heads that did not learn from it."""
    heads = {name: ListenerHeads.load(heads_file(work, name)) for name in (SHIPPED, *HALVES)}
    stranger = {
        rated.id: name for name, half in zip(HALVES[::-1], _halves(material), strict=True) for rated in half
    }
    for rated in recordings:
        yield rated, heard_contours(heads[stranger.get(rated.id, SHIPPED)], material.cache, rated.id)


def speakers_by_half(material: Material) -> list[set[str]]:
    """Return the real speakers that each stand-in learned from."""
    return [{rated.speaker for rated in half} - {SYNTHETIC_SPEAKER} for half in _halves(material)]


def _halves(material: Material) -> tuple[list[Rated], list[Rated]]:
    """Split the training recordings by speaker. The synthetic ones are split in pairs, since every other is noisy."""
    held_out = held_out_speakers(material.sentences)
    real = [rated for rated in material.sentences + material.passages if rated.speaker not in held_out]
    first = {speaker for _, speaker in sorted({(rated.child, rated.speaker) for rated in real})[::2]}
    halves: tuple[list[Rated], list[Rated]] = [], []
    for rated in real:
        halves[rated.speaker not in first].append(rated)
    for number, rated in enumerate(material.synthetic):
        halves[number // 2 % 2].append(rated)
    return halves


def _train(cache: Path, recordings: Sequence[Rated], path: Path) -> None:
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    well_read = list(filter(is_well_read, recordings))
    real = [rated for rated in recordings if rated.speaker != SYNTHETIC_SPEAKER]
    save_heads(train_heads(cache, well_read, real), path)
