"""Whisper's encoder. It takes log-mel bands in windows that are always padded to 30 s, and has no CTC head."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.cache.records import SAMPLE_RATE
from orfkit.pipeline.encoders.families.family import Family
from orfkit.pipeline.encoders.shape import Shape

if TYPE_CHECKING:
    import torch

    from orfkit.pipeline.encoders.network import TransformersNetwork
    from orfkit.pipeline.encoders.tuned.transformer import TunedNetwork

MEL_HOP, STRIDE = 160, 320  # The samples between two mel frames, and between two of the encoder's frames.
CONTEXT_SECONDS = 2
ARCHITECTURE = ("activation_function", "encoder_attention_heads", "encoder_layers", "num_mel_bins")


class WhisperFamily(Family):
    """The encoder of any Whisper checkpoint."""

    def shape(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> Shape:
        seconds = config["max_source_positions"] * STRIDE / SAMPLE_RATE
        return Shape(
            layers=config["encoder_layers"],
            dim=config["d_model"],
            stride=STRIDE,
            window=MEL_HOP,
            first_centre=0,
            settings=tuple(config[key] for key in ARCHITECTURE),
            one_pass_seconds=seconds,
            kept_seconds=seconds - 2 * CONTEXT_SECONDS - 0.1,  # The last window also has a part of a frame.
            context_seconds=CONTEXT_SECONDS,
            pads_input=True,
        )

    def load(self, folder: Path, shape: Shape, device: "torch.device") -> "TransformersNetwork":
        from transformers import WhisperFeatureExtractor
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        from orfkit.pipeline.encoders.network import TransformersNetwork, load_pretrained

        # The decoder, which is most of the checkpoint, is never loaded.
        model, _ = load_pretrained(WhisperEncoder, folder, device, key_mapping={r"^(model\.)?encoder\.": ""})
        extractor = WhisperFeatureExtractor(
            model.config.num_mel_bins, chunk_length=model.config.max_source_positions * STRIDE // SAMPLE_RATE
        )
        return TransformersNetwork(model, extractor, shape)

    def tune(self, plain: "TransformersNetwork", dtype: "torch.dtype") -> "TunedNetwork":
        from orfkit.pipeline.encoders.tuned.transformer import Block, BlockModules, TunedNetwork
        from orfkit.pipeline.encoders.tuned.whisper_stem import WhisperStem

        blocks = []
        for layer in plain.model.layers:
            modules = BlockModules(
                attention=layer.self_attn,
                attention_norm=layer.self_attn_layer_norm,
                up=layer.fc1,
                activation=layer.activation_fn,
                down=layer.fc2,
                feed_forward_norm=layer.final_layer_norm,
                final_norm=plain.model.layer_norm if layer is plain.model.layers[-1] else None,
            )
            blocks.append(Block(modules, pre_norm=True, dtype=dtype))
        return TunedNetwork(WhisperStem(plain), blocks)
