"""Finding the parts of a network that reduced precision would spoil, by trying it on a few seconds of speech."""

from collections.abc import Iterator

import torch
from torch import Tensor

from orfkit.pipeline.encoders.shape import Shape
from orfkit.pipeline.encoders.tuned.transformer import TunedNetwork
from orfkit.pipeline.paths import SAMPLE

# The check uses the bundled sample, so that its result does not depend on the user's recordings.
SPEECH, SPEECH_SECONDS = SAMPLE.parent / "audio" / "reader01-kite.opus", 6
# These are relative errors against float32.
PART_LIMIT = 0.01  # The most that one part may add by itself.
LAYER_LIMIT = 0.02  # The most that any layer may have, including the errors of all parts before it.


@torch.inference_mode()
def choose_float32_parts(exact: TunedNetwork, reduced: TunedNetwork, shape: Shape) -> list[int]:
    """Return the numbers of the parts that must stay in float32. The two networks differ only in precision."""
    from orfkit.pipeline.audio import decode

    speech = decode.load(SPEECH, 0, SPEECH_SECONDS)
    count = shape.frame_count(len(speech))

    def layers_of(network: TunedNetwork) -> Iterator[Tensor]:
        return network.layers([network.prepare(speech)(range(count))], [count])

    def error(result: Tensor, reference: Tensor) -> float:
        """Return the relative error, which is infinite if the result is NaN."""
        return float(((result - reference).norm() / reference.norm()).nan_to_num(torch.inf))

    # Each part's own error is measured by giving it an exact input.
    x, lengths = exact.stem.embed([exact.prepare(speech)(range(count))])
    exact_layers = [x[:count]]
    own_errors = [error(next(layers_of(reduced)), x[:count])]
    for exact_block, reduced_block in zip(exact.blocks, reduced.blocks, strict=True):
        rounded = reduced_block(x, lengths)
        x = exact_block(x, lengths)
        exact_layers.append(x[:count])
        own_errors.append(error(rounded[:count], exact_layers[-1]))
    parts = [number for number, own in enumerate(own_errors) if own > PART_LIMIT]

    # While some layer is over its limit, move the worst remaining part up to that layer into float32.
    while True:
        errors = list(map(error, layers_of(reduced.with_parts_of(exact, parts)), exact_layers))
        spoiled = next((layer for layer, total in enumerate(errors) if total > LAYER_LIMIT), -1)
        suspects = [number for number in range(spoiled + 1) if number not in parts]
        if not suspects:
            return sorted(parts)
        parts.append(max(suspects, key=own_errors.__getitem__))
