"""Small random checkpoints with the architectures of the large ones."""

import json

import torch
from transformers import (
    Wav2Vec2Config,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForCTC,
    Wav2Vec2ForPreTraining,
)

LV60 = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
KINDS = {
    "group-norm": (Wav2Vec2ForCTC, {}),  # as large-960h
    "pre-norm": (Wav2Vec2ForCTC, LV60),  # as lv60-self
    "no-ctc": (Wav2Vec2ForPreTraining, LV60),  # as xlsr-53
}
TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHSRDLUMWCFGYPBVK'XJQZ"]


def save_checkpoint(folder, kind, layers=24, seed=0):
    model_class, architecture = KINDS[kind]
    torch.manual_seed(seed)
    config = Wav2Vec2Config(
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=64,
        conv_dim=[16] * 7,
        num_conv_pos_embedding_groups=4,
        **architecture,
    )
    model = model_class(config)
    with torch.no_grad():  # biases start at 0 and norms at 1, which would hide a mistake in either
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    Wav2Vec2FeatureExtractor().save_pretrained(folder)
    if model_class is Wav2Vec2ForCTC:
        (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(TOKENS)}))
    return folder
