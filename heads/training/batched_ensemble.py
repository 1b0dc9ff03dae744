"""Training an ensemble of small dense networks side by side, with one batched product for each layer.

On pooled vectors a training step is mostly Python's overhead, which the members then share. docs/benchmarks.md has
the gain over training them one by one. Every weight here has a leading axis of members.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.optim.adamw import adamw

from orfkit.heads.training.loop import EarlyStopping, Loss, Schedule
from orfkit.heads.training.modules import dropout, layer_shares
from orfkit.heads.training.threads import check_interrupted

# The names are `dense.N.weight`, `.bias` and `.slope`, `output.weight` and `.bias`, and perhaps `layers`.
Weights = dict[str, Tensor]


def train_batched(
    x: Tensor,
    widths: Sequence[int],
    loss: Loss,
    members: Sequence[tuple[Tensor, Tensor]],
    schedule: Schedule,
    random: torch.Generator,
) -> tuple[Weights, list[int]]:
    """Return each member's best weights, and the epochs that each trained for.

    `x` is (recordings, layers, dim), `widths` are those of the hidden layers and then of the output, and `members`
    holds each member's training rows and validation rows.
    """
    best = {name: w.to(x.device) for name, w in _initial_weights(x, widths, len(members), random).items()}
    weights = {name: weight.clone().requires_grad_() for name, weight in best.items()}
    # These are AdamW's state. `torch.optim.AdamW` could not drop a member that has finished.
    means, squares = ([torch.zeros_like(weight) for weight in weights.values()] for _ in range(2))
    counts = [x.new_zeros(()) for _ in weights]
    stopping = [EarlyStopping(schedule) for _ in members]
    active = list(range(len(members)))
    sizes = [len(train) for train, _ in members]
    steps = schedule.steps_in_epoch(max(sizes), min(sizes))

    while active:
        rows, mask = _pad([members[m][0][torch.randperm(sizes[m], generator=random)] for m in active])
        for step in range(steps):
            check_interrupted()
            # Striding makes the batches equal in size, so that none is a single recording.
            batch = rows[:, step::steps]
            total = loss(batched_outputs(weights, x, batch, random), batch, mask[:, step::steps]).sum()
            parameters = list(weights.values())
            gradients = [gradient.contiguous() for gradient in torch.autograd.grad(total, parameters)]
            with torch.no_grad():
                adamw(
                    *(parameters, gradients, means, squares, [], counts),
                    fused=True,
                    amsgrad=False,
                    beta1=0.9,
                    beta2=0.999,
                    lr=schedule.learning_rate,
                    weight_decay=schedule.weight_decay,
                    eps=1e-8,
                    maximize=False,
                )
        with torch.no_grad():
            rows, mask = _pad([members[m][1] for m in active])
            losses = loss(batched_outputs(weights, x, rows), rows, mask).tolist()
            for position, member in enumerate(active):
                if stopping[member].is_best(losses[position]):
                    for name, weight in weights.items():
                        best[name][member] = weight[position]
        unfinished = [position for position, member in enumerate(active) if not stopping[member].done]
        if len(unfinished) < len(active):
            active = [active[position] for position in unfinished]
            weights = {name: weight.detach()[unfinished].requires_grad_() for name, weight in weights.items()}
            means, squares = [mean[unfinished] for mean in means], [square[unfinished] for square in squares]
    return best, [each.epochs for each in stopping]


def batched_outputs(
    weights: Weights, x: Tensor, rows: Tensor, random: torch.Generator | None = None
) -> Tensor:
    """Return (members, batch, outputs) for (members, batch) rows of `x`. With a generator, dropout is applied."""
    hidden = _weighted_layers(weights, x, rows.to(x.device))
    for name in (key.removesuffix(".slope") for key in weights if key.endswith(".slope")):
        hidden = torch.baddbmm(weights[f"{name}.bias"], hidden, weights[f"{name}.weight"])
        # PReLU treats the members as channels.
        hidden = functional.prelu(hidden[None], weights[f"{name}.slope"])[0]
        if random is not None:
            hidden = dropout(hidden, random)
    return torch.baddbmm(weights["output.bias"], hidden, weights["output.weight"])


def member_state(weights: Weights, member: int) -> dict[str, Tensor]:
    """Return one member's weights as a state dict, for a network of `WeightedLayers`, `DenseStack`s and linears."""
    state = {}
    for key, stacked in weights.items():
        module, _, kind = key.rpartition(".")
        stack, _, number = module.partition(".")
        if key == "layers":
            state["weighted_layers.logits"] = stacked[member]
        elif kind == "slope":
            state[f"{stack}.activations.{number}.weight"] = stacked[member, None]
        else:
            linear = f"{stack}.linears.{number}" if number else module
            state[f"{linear}.{kind}"] = stacked[member].T if kind == "weight" else stacked[member, 0]
    return state


def _initial_weights(x: Tensor, widths: Sequence[int], members: int, random: torch.Generator) -> Weights:
    """Return initial weights for every member, drawn as `nn.Linear` and `nn.PReLU` draw theirs."""
    weights: Weights = {}
    for number, (inputs, outputs) in enumerate(pairwise([x.shape[2], *widths])):
        name = "output" if number == len(widths) - 1 else f"dense.{number}"
        for kind, rows in (("weight", inputs), ("bias", 1)):
            uniform = 2 * torch.rand(members, rows, outputs, generator=random) - 1
            weights[f"{name}.{kind}"] = uniform / inputs**0.5
        if name != "output":
            weights[f"{name}.slope"] = torch.full((members,), 0.25)
    if x.shape[1] > 1:
        weights["layers"] = torch.zeros(members, x.shape[1])
    return weights


def _weighted_layers(weights: Weights, x: Tensor, rows: Tensor) -> Tensor:
    """Return (members, batch, dim), without ever gathering every layer of the rows."""
    if "layers" not in weights:
        return x[:, 0].index_select(0, rows.flatten()).view(*rows.shape, -1)
    bags = rows.reshape(-1, 1) * x.shape[1] + torch.arange(x.shape[1], device=x.device)
    shares = layer_shares(weights["layers"]).repeat_interleave(rows.shape[1], dim=0)
    summed: Tensor = functional.embedding_bag(bags, x.flatten(0, 1), mode="sum", per_sample_weights=shares)
    return summed.view(*rows.shape, -1)


def _pad(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the rows as (members, longest), each padded with its own first row, and a mask that is 0 on padding."""
    padded = pad_sequence(list(rows), batch_first=True, padding_value=-1)
    return torch.where(padded < 0, padded[:, :1], padded), (padded >= 0).float()
