"""The interface of every encoder, and its plain implementation: transformers' own forward pass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers.utils import logging

from orfkit.cache import OrfkitError
from orfkit.cache.records import SAMPLE_RATE, Floats
from orfkit.pipeline.encoders.shape import Shape


class Network(ABC):
    """An encoder's forward pass, from samples to each layer's frames and, with a CTC head, to logits."""

    ctc_head: Callable[[Tensor], Tensor] | None = None  # This maps the last layer to logits.

    @abstractmethod
    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        """Take a whole recording, and return a function from a range of its frames to the input for that range."""

    @abstractmethod
    def layers(self, inputs: Sequence[Tensor], lengths: Sequence[int]) -> Iterator[Tensor]:
        """Yield layer 0 to the last. Each is (frames, dim) in float32, with the inputs' frames end to end.

        `lengths` gives each input's number of frames. Any further ones are padding, and are left out.
        """


class TransformersNetwork(Network):
    """Runs a transformers model in float32, one input at a time."""

    def __init__(self, model: Any, extractor: Any, shape: Shape, ctc_head: Any = None) -> None:
        """`extractor` is the model's feature extractor, which turns samples into what the model takes."""
        self.model, self.extractor, self.shape, self.ctc_head = model, extractor, shape, ctc_head

    def prepare(self, samples: Floats) -> Callable[[range], Tensor]:
        return lambda frames: model_input(self.extractor, self.shape, samples, frames).to(self.model.device)

    def layers(self, inputs: Sequence[Tensor], lengths: Sequence[int]) -> Iterator[Tensor]:
        each_input = []
        for values, length in zip(inputs, lengths, strict=True):
            output = self.model(values, output_hidden_states=True)
            # Versions of transformers differ on whether `hidden_states[-1]` has had the final LayerNorm.
            each_input.append(torch.cat([*output.hidden_states[:-1], output.last_hidden_state])[:, :length])
        yield from torch.cat(each_input, dim=1)


def model_input(extractor: Any, shape: Shape, samples: Floats, frames: range) -> Tensor:
    """Return the feature extractor's output for the samples that give these frames, as a batch of one."""
    part = samples[shape.samples_under(frames, len(samples))]
    padding = "max_length" if shape.pads_input else "longest"
    features = extractor(part, sampling_rate=SAMPLE_RATE, padding=padding, return_tensors="pt")
    values: Tensor = features[extractor.model_input_names[0]]
    return values


def load_pretrained(
    model_class: Any, folder: Path, device: torch.device, optional: Collection[str] = (), **options: Any
) -> tuple[Any, set[str]]:
    """Return a frozen float32 model, and which of the `optional` weights its checkpoint lacks.

    transformers would fill any missing weight with random numbers, so a missing weight that is not optional is an
    error.
    """
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = model_class.from_pretrained(
            folder, dtype=torch.float32, output_loading_info=True, **options
        )
    except Exception as error:  # Each format of weights has errors of its own.
        raise OrfkitError(
            f"{folder}: the weights cannot be loaded ({error}). Fetch the checkpoint again."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    # `masked_spec_embed` is used only in training.
    missing = {key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")}
    if needed := missing - set(optional):
        raise OrfkitError(
            f"{folder}: {len(needed)} weights are missing, such as {max(needed)}. Fetch the checkpoint again."
        )
    return model.eval().requires_grad_(False).to(device), missing
