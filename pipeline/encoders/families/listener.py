"""The listener: whisper-small's frozen encoder, run on short windows, with heads that orfkit ships.

One head gives the log-probabilities of phones. The other gives a few values a frame that tell voices apart.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import safe_open

from orfkit.cache.files import checksum
from orfkit.pipeline.encoders.families.whisper import WhisperFamily
from orfkit.pipeline.encoders.shape import Shape

if TYPE_CHECKING:
    import torch

    from orfkit.pipeline.encoders.listener_heads import ListenerHeads

LISTENER = "listener"  # Its name as --model or --aligner.
WITHOUT_HEADS = "listener-encoder"
LISTENER_ENCODER = "openai/whisper-small"
LISTENER_WEIGHTS = Path(__file__).with_name("listener.safetensors")  # `rebuild/listener` makes these.
KEPT_SECONDS, CONTEXT_SECONDS = 14, 1


class ListenerEncoderFamily(WhisperFamily):
    """The encoder without its heads, which are trained from a cache of it.

    Nothing is padded, and each window depends only on its own audio and a second on either side. So a window
    can be encoded while the child is still reading.
    """

    def shape(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> Shape:
        whisper = super().shape(config, preprocessor)
        return replace(
            whisper,
            settings=(*whisper.settings, KEPT_SECONDS, CONTEXT_SECONDS),
            one_pass_seconds=KEPT_SECONDS + CONTEXT_SECONDS,
            kept_seconds=KEPT_SECONDS,
            context_seconds=CONTEXT_SECONDS,
            fixed_windows=True,
            pads_input=False,
        )


class ListenerFamily(ListenerEncoderFamily):
    def shape(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> Shape:
        encoder = super().shape(config, preprocessor)
        return replace(encoder, settings=(*encoder.settings, checksum(LISTENER_WEIGHTS)))

    def contour_names(self) -> dict[str, tuple[str, ...]]:
        with safe_open(LISTENER_WEIGHTS, "numpy") as file:
            values = file.get_slice("voice.bias").get_shape()[0]
            return {
                "phones": tuple(file.metadata()["tokens"].split()),
                "voice": tuple(map(str, range(values))),
            }

    def load_heads(self, device: "torch.device") -> "ListenerHeads":
        from orfkit.pipeline.encoders.listener_heads import ListenerHeads

        return ListenerHeads.load(LISTENER_WEIGHTS).to(device)
