"""Reading the weights of scorers that were saved in format 1.

Format 1 stored a neural head's weights as `weights.NAME`, each with a leading axis of members and with linear
weights transposed. Format 2 stores each member's `state_dict` as `member.N.NAME`. Other heads are unchanged.
"""

import re

import numpy as np
import torch
from torch import Tensor

from orfkit.heads.training.batched_ensemble import member_state
from orfkit.heads.training.rating_scale import State

DENSE_STACKS = {"before": "frame_stack", "after": "dense", "embedding": "embedding", "residual": "residual"}
NORM_NAMES = {
    "gain": "weight",
    "shift": "bias",
    "mean.running": "running_mean",
    "variance.running": "running_var",
}
# Each pattern matches a module of the x-vector in format 1. The values are where its linear layer, its depthwise
# convolution and its batch norm are now.
XVECTOR_MODULES = {
    r"stem": ("stem", "", ""),
    r"trunk\.stride": ("downsample.linear", "", ""),
    r"trunk\.(\d)": (r"trunk.\1.conv.pointwise", r"trunk.\1.conv.depthwise", r"trunk.\1.norm"),
    r"gate\.(\d)": (r"pooling.wide.\1.conv.linear", "", r"pooling.wide.\1.norm"),
    r"gate\.local": ("pooling.local.pointwise", "pooling.local.depthwise", ""),
    r"gate\.join": ("pooling.join.linear", "", ""),
    r"attention\.logit": ("pooling.logit", "", ""),
    r"attention": ("pooling.qkv.linear", "", ""),
}


def from_format_1(state: State) -> State:
    """Return one head's state, converted from format 1 to format 2."""
    old = {
        name.removeprefix("weights."): torch.tensor(a)
        for name, a in state.items()
        if name.startswith("weights.")
    }
    if not old:
        return state
    migrated = {name: array for name, array in state.items() if not name.startswith("weights.")}
    migrated["outputs"] = np.array([old["output.bias"].shape[-1]])
    dense, convolutional = {}, {}
    for name, weight in old.items():
        module, dot, rest = name.partition(".")
        if module in (*DENSE_STACKS, "output", "layers"):
            dense[DENSE_STACKS.get(module, module) + dot + rest] = weight
        else:
            convolutional[name] = weight
    for member in range(len(state["epochs"])):
        weights = member_state(dense, member)
        weights.update(_xvector_weight(name, stacked[member]) for name, stacked in convolutional.items())
        migrated |= {f"member.{member}.{name}": weight.numpy() for name, weight in weights.items()}
    return migrated


def _xvector_weight(name: str, weight: Tensor) -> tuple[str, Tensor]:
    """Return the new name and layout of one member's weight."""
    for pattern, (linear, depthwise, norm) in XVECTOR_MODULES.items():
        if match := re.fullmatch(rf"{pattern}\.(?P<kind>.+)", name):
            kind = match["kind"]
            if kind in NORM_NAMES:
                return f"{match.expand(norm)}.{NORM_NAMES[kind]}", weight
            if kind == "depthwise":
                return f"{match.expand(depthwise)}.weight", weight
            return f"{match.expand(linear)}.{kind}", weight.T if kind == "weight" else weight[0]
    raise ValueError(f"it has an unknown weight, {name}")
