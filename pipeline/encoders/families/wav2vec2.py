"""wav2vec2 and its relatives: convolutions over raw samples, then a transformer, and perhaps a CTC head."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orfkit.pipeline.encoders.families.family import Family
from orfkit.pipeline.encoders.shape import Shape

if TYPE_CHECKING:
    import torch

    from orfkit.pipeline.encoders.network import TransformersNetwork
    from orfkit.pipeline.encoders.tuned.transformer import TunedNetwork

# With the weights, these decide the output. The rest of a configuration is about training.
ARCHITECTURE = (
    "conv_stride",
    "do_stable_layer_norm",
    "feat_extract_activation",
    "feat_extract_norm",
    "hidden_act",
    "layer_norm_eps",
    "num_attention_heads",
    "num_hidden_layers",
)
CTC_HEAD = {"lm_head.weight", "lm_head.bias"}


@dataclass(frozen=True)
class Wav2Vec2Family(Family):
    """The encoders that transformers builds like wav2vec2, such as HuBERT, data2vec and WavLM."""

    class_name: str  # The name of transformers' class for the model with a CTC head.
    tuned: bool = True  # Whether the faster forward pass supports this architecture.
    # The model class always has these settings, whatever its config says.
    fixed: Mapping[str, object] = field(default_factory=dict)

    def shape(self, config: Mapping[str, Any], preprocessor: Mapping[str, Any]) -> Shape:
        config = {**config, **self.fixed}
        if config.get("add_adapter"):
            raise ValueError("its adapter changes the frame rate of the last layer")
        kernels, strides = config["conv_kernel"], config["conv_stride"]
        window = 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
        normalise = bool(preprocessor.get("do_normalize", True))
        return Shape(
            layers=config["num_hidden_layers"],
            dim=config["hidden_size"],
            stride=math.prod(strides),
            window=window,
            first_centre=window / 2,
            settings=([config[key] for key in ARCHITECTURE], normalise),
            front_end_norm=config["feat_extract_norm"],
            pre_norm=config["do_stable_layer_norm"],
            normalise=normalise,
        )

    def load(self, folder: Path, shape: Shape, device: "torch.device") -> "TransformersNetwork":
        import transformers

        from orfkit.pipeline.encoders.network import TransformersNetwork, load_pretrained

        model, missing = load_pretrained(
            getattr(transformers, self.class_name), folder, device, optional=CTC_HEAD
        )
        extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=shape.normalise)
        return TransformersNetwork(model.base_model, extractor, shape, None if missing else model.lm_head)

    def tune(self, plain: "TransformersNetwork", dtype: "torch.dtype") -> "TunedNetwork | None":
        from orfkit.pipeline.encoders.tuned.transformer import Block, BlockModules, TunedNetwork
        from orfkit.pipeline.encoders.tuned.wav2vec2_stem import Wav2Vec2Stem

        if not self.tuned:
            return None
        encoder = plain.model.encoder
        pre_norm = plain.shape.pre_norm
        blocks = []
        for layer in encoder.layers:
            modules = BlockModules(
                attention=layer.attention,
                attention_norm=layer.layer_norm,
                up=layer.feed_forward.intermediate_dense,
                activation=layer.feed_forward.intermediate_act_fn,
                down=layer.feed_forward.output_dense,
                feed_forward_norm=layer.final_layer_norm,
                adapter=getattr(layer, "adapter_layer", None),  # MMS has one for each language.
                final_norm=encoder.layer_norm if pre_norm and layer is encoder.layers[-1] else None,
            )
            blocks.append(Block(modules, pre_norm, dtype))
        return TunedNetwork(Wav2Vec2Stem(plain.model, plain.shape, dtype), blocks, plain.ctc_head)
