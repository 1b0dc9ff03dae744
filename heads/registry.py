"""The heads, by name."""

from orfkit.cache import OrfkitError
from orfkit.heads.aligned import Aligned
from orfkit.heads.forest import Forest
from orfkit.heads.head import Head, Options
from orfkit.heads.vanilla import Vanilla

HEADS: dict[str, type[Head]] = {
    "vanilla": Vanilla,
    "aligned": Aligned,
    "forest": Forest,
}


def make_head(options: Options, device: str = "cpu") -> Head:
    if options.head not in HEADS:
        raise OrfkitError(f"--head {options.head}: there is no such head. Give one of: {', '.join(HEADS)}.")
    return HEADS[options.head](options, device)
