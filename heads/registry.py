"""The heads, by name."""

from pkgutil import resolve_name
from typing import Any

from orfkit.cache import OrfkitError
from orfkit.heads.head import Head, Options

# Each is a class, or where to import it from on first use. So a scorer waits only for the libraries of its own head.
HEADS: dict[str, type[Head] | str] = {
    "vanilla": "orfkit.heads.models.vanilla:Vanilla",
    "aligned": "orfkit.heads.models.aligned:Aligned",
    "forest": "orfkit.heads.models.forest:Forest",
    "xvector": "orfkit.heads.models.xvector:XVector",
    "fusion": "orfkit.heads.models.fusion:Fusion",
}


def make_head(options: Options, device: str = "cpu", trains_in_bfloat16: bool = False) -> Head:
    """Return an untrained head that computes on `device`."""
    head = head_class(options.head)(options, device)
    head.trains_in_bfloat16 = trains_in_bfloat16
    return head


def choose_options(head: str, levels: bool = False, **given: Any) -> Options:
    """Return checked `Options` for a head, with its defaults filled in.

    `given` holds the user's options, with None for any that were left out. `levels` says whether the user gave cuts
    between levels.
    """
    kind = head_class(head)
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if levels:
        given.setdefault("loss", kind.ordinal_losses[0])
    if "layer" in given and "input" in kind.accepts:
        given.setdefault("input", "layers")
    if refused := sorted(given.keys() - kind.accepts - {"layer", "seed"}):
        option = "--loss or --levels" if refused[0] == "loss" else f"--{refused[0].replace('_', '-')}"
        accepting_heads = [name for name in HEADS if refused[0] in head_class(name).accepts]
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


def head_class(name: str) -> type[Head]:
    """Return the class of the head with this name."""
    if name not in HEADS:
        raise OrfkitError(f"--head {name}: there is no such head. Give one of: {', '.join(HEADS)}.")
    entry = HEADS[name]
    kind: type[Head] = resolve_name(entry) if isinstance(entry, str) else entry
    return kind
