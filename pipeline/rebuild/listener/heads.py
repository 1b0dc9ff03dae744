"""Training the listener's heads from cached frames."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save
from scipy.linalg import eigh
from torch import Tensor, nn
from torch.nn import functional

from orfkit.cache import Contour, FeatureCache
from orfkit.cache.records import Floats, Ints
from orfkit.pipeline.encoders.listener_heads import (
    PHONE_LAYERS,
    VOICE_LAYER,
    VOICE_VALUES,
    ListenerHeads,
    PhoneHead,
)
from orfkit.pipeline.reading.following.phones import TOKENS, Phones
from orfkit.pipeline.reading.following.recognition import SPACE
from orfkit.pipeline.reading.following.viterbi import BLANK
from orfkit.pipeline.rebuild.joined_readings import Rated
from orfkit.pipeline.rebuild.judge_training import CREDIT

EPOCHS, LEARNING_RATE, WEIGHT_DECAY = 7, 1.5e-3, 0.1
BATCH_FRAMES = 1500
# The first epoch takes only recordings this short, since CTC may never start on long ones.
SHORT_FRAMES = 300
CHANNEL_DROPOUT = 0.15  # Each batch loses this share of the input channels, which hinders learning by heart.
WORD_FRAMES = 15  # The voice is told from stretches of about a word.
# Without this much added to the variances, the discriminant picks quiet directions that fail on other microphones.
VOICE_SHRINKAGE = 1.0
LOUD_WITHIN = 15  # Such a stretch is speech if it is within this many dB of the recording's loud frames.

log = logging.getLogger(__name__)


def train_heads(folder: Path, well_read: Sequence[Rated], voices: Sequence[Rated]) -> ListenerHeads:
    """Return heads whose phones are learned from `well_read` and whose voices from `voices`, in the cache `folder`."""
    torch.manual_seed(0)
    cache = FeatureCache(folder)
    heads = ListenerHeads(cache.model.dim, len(TOKENS))
    _fit_voice(heads.voice, cache, voices)
    _fit_phones(heads.phones, cache, well_read)
    return heads.eval().requires_grad_(False)


def heard_contours(heads: ListenerHeads, cache: FeatureCache, id: str) -> dict[str, Contour]:
    """Return the contours that extraction with these heads would store for a cached recording."""
    layers = {layer: torch.from_numpy(cache.frames(id, layer)) for layer in heads.layers}
    outputs = heads(layers, [len(layers[VOICE_LAYER])])
    names = {"phones": TOKENS, "voice": tuple(map(str, range(VOICE_VALUES)))}
    grid = float(cache.times["frame_start"][id]), float(cache.times["frame_shift"][id])
    stored = {name: cache.contour(id, name) for name in cache.contours(id)}
    return stored | {name: Contour(values.numpy(), names[name], *grid) for name, values in outputs.items()}


def phone_targets(rated: Rated) -> list[int]:
    """Return the columns of a recording's words in their usual pronunciations, with a delimiter after each."""
    return [column for word in rated.words for column in (*Phones.chains(word)[0], SPACE)]


def _fit_phones(head: PhoneHead, cache: FeatureCache, recordings: Sequence[Rated]) -> None:
    inputs = [
        torch.from_numpy(
            np.concatenate([cache.frames(rated.id, layer) for layer in PHONE_LAYERS], axis=1)
        ).half()
        for rated in recordings
    ]
    targets = [torch.tensor(phone_targets(rated)) for rated in recordings]
    sample = torch.cat([frames[::20] for frames in inputs]).float()
    head.centre.copy_(sample.median(dim=0).values)
    # This is an SD that outliers hardly move.
    head.scale.copy_((sample - head.centre).abs().mean(dim=0) * 1.25 + 1e-3)

    random, lengths = np.random.default_rng(0), np.array([len(frames) for frames in inputs])
    epochs = [np.flatnonzero(lengths <= SHORT_FRAMES), *[np.arange(len(inputs))] * EPOCHS]
    batches = [batch for rows in epochs for batch in _batches(random.permutation(rows), lengths)]
    optimiser = torch.optim.AdamW(head.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches), pct_start=0.1)
    losses = []
    for step, batch in enumerate(batches, 1):
        # The recordings go through end to end. Each starts and ends in quiet, so they hardly see each other.
        frames = torch.cat([inputs[row] for row in batch]).float()
        kept = (torch.rand(frames.shape[1]) > CHANNEL_DROPOUT) / (1 - CHANNEL_DROPOUT)
        log_probs = head(frames.sub_(head.centre).mul_(kept).add_(head.centre))
        loss = _ctc_loss(log_probs.split(lengths[batch].tolist()), [targets[row] for row in batch])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % math.ceil(len(batches) / 10) == 0:
            log.info("Step %d of %d: CTC loss %.3f a token", step, len(batches), np.mean(losses[-100:]))


def _batches(rows: Sequence[int] | Ints, lengths: Ints) -> list[Ints]:
    numbers = np.cumsum(lengths[rows]) // BATCH_FRAMES
    return np.split(np.asarray(rows), np.flatnonzero(np.diff(numbers)) + 1)


def _ctc_loss(log_probs: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    frames, tokens = (torch.tensor([len(own) for own in part]) for part in (log_probs, targets))
    padded = nn.utils.rnn.pad_sequence(list(log_probs))
    total = functional.ctc_loss(
        padded, torch.cat(list(targets)), frames, tokens, BLANK, "sum", zero_infinity=True
    )
    return total / tokens.sum()


def _fit_voice(projection: nn.Linear, cache: FeatureCache, recordings: Sequence[Rated]) -> None:
    """Find the directions in which speakers differ most, relative to how much one speaker's words differ."""
    means: list[Floats] = []
    speakers: list[str] = []
    for rated in recordings:
        frames, intensity = cache.frames(rated.id, VOICE_LAYER), cache.contour(rated.id, "intensity")["db"]
        level = np.interp(np.linspace(0, 1, len(frames)), np.linspace(0, 1, len(intensity)), intensity)
        for first in range(0, len(frames) - WORD_FRAMES, WORD_FRAMES):
            if np.median(level[first : first + WORD_FRAMES]) > np.percentile(level, 95) - LOUD_WITHIN:
                means.append(frames[first : first + WORD_FRAMES].mean(axis=0))
                speakers.append(rated.speaker)
    words = pd.DataFrame(means)
    centres = words.groupby(np.array(speakers)).transform("mean")
    within = (words - centres).cov().to_numpy()
    _, directions = eigh(centres.cov(), within + VOICE_SHRINKAGE * np.diag(np.diag(within)))
    weight = directions[:, ::-1][:, :VOICE_VALUES].copy()
    projection.load_state_dict(
        {"weight": torch.tensor(weight.T), "bias": torch.tensor(-words.mean().to_numpy() @ weight)}
    )


def save_heads(heads: ListenerHeads, path: Path) -> None:
    """Write the weights in half precision, with the names of the phone head's columns."""
    weights = {name: weight.half().contiguous() for name, weight in heads.state_dict().items()}
    path.write_bytes(save(weights, CREDIT | {"tokens": " ".join(TOKENS)}))
