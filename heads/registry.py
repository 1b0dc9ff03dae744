"""The heads, by name."""

from typing import Any

import torch

from orfkit.cache import OrfkitError
from orfkit.heads.head import CPU, Head, Options
from orfkit.heads.models.aligned import Aligned
from orfkit.heads.models.forest import Forest
from orfkit.heads.models.fusion import Fusion
from orfkit.heads.models.vanilla import Vanilla
from orfkit.heads.models.xvector import XVector

HEADS: dict[str, type[Head]] = {
    "vanilla": Vanilla,
    "aligned": Aligned,
    "forest": Forest,
    "xvector": XVector,
    "fusion": Fusion,
}


def make_head(
    options: Options, device: torch.device = CPU, training_dtype: torch.dtype = torch.float32
) -> Head:
    """Return an untrained head that computes on `device`."""
    head = _head_class(options.head)(options, device)
    head.training_dtype = training_dtype
    return head


def choose_options(head: str, levels: bool = False, **given: Any) -> Options:
    """Return checked `Options` for a head, with its defaults filled in.

    `given` holds the user's options, with None for any that were left out. `levels` says whether the user gave cuts
    between levels.
    """
    kind = _head_class(head)
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if levels:
        given.setdefault("loss", kind.ordinal_losses[0])
    if "layer" in given and "input" in kind.accepts:
        given.setdefault("input", "layers")
    if refused := sorted(given.keys() - kind.accepts - {"layer", "seed"}):
        option = "--loss or --levels" if refused[0] == "loss" else f"--{refused[0].replace('_', '-')}"
        accepting_heads = [name for name, other in HEADS.items() if refused[0] in other.accepts]
        raise OrfkitError(
            f"--head {head} takes no {option}. Leave it out, or use --head {' or '.join(accepting_heads)}."
        )
    given = {**kind.defaults, **given}
    options = Options(head, **given)
    if (levels or options.ordinal) and options.loss not in kind.ordinal_losses:
        raise OrfkitError(
            f"--loss {options.loss}: with --head {head}, give {' or '.join(kind.ordinal_losses)} to predict levels, "
            "or leave out --loss and --levels to predict scores."
        )
    return options


def _head_class(name: str) -> type[Head]:
    if name not in HEADS:
        raise OrfkitError(f"--head {name}: there is no such head. Give one of: {', '.join(HEADS)}.")
    return HEADS[name]
