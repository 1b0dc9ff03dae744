"""Small random checkpoints with the architectures of the large ones."""

import json

import torch
import transformers

LV60 = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
KINDS = {
    "group-norm": ("Wav2Vec2ForCTC", {}),  # As large-960h.
    "pre-norm": ("Wav2Vec2ForCTC", LV60),  # As lv60-self.
    "no-ctc": ("Wav2Vec2ForPreTraining", LV60),  # As xlsr-53 and XLS-R.
}
RELATIVES = {
    "hubert-base": ("HubertModel", {"feat_proj_layer_norm": False}),
    "hubert-large": ("HubertForCTC", LV60),
    "hubert-batch-norm": ("HubertForCTC", {"conv_pos_batch_norm": True}),
    "wavlm-base": ("WavLMModel", {}),
    "wavlm-large": ("WavLMForCTC", LV60),
    "data2vec": ("Data2VecAudioForCTC", {}),
    "mms": ("Wav2Vec2ForCTC", LV60 | {"adapter_attn_dim": 8}),
}
TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAONIHSRDLUMWCFGYPBVK'XJQZ"]


def save_checkpoint(folder, kind, layers=24, seed=0):
    class_name, architecture = (KINDS | RELATIVES)[kind]
    model_class = getattr(transformers, class_name)
    torch.manual_seed(seed)
    config = model_class.config_class(
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=64,
        conv_dim=[16] * 7,
        num_conv_pos_embedding_groups=4,
        **architecture,
    )
    model = model_class(config)
    with torch.no_grad():  # Biases start at 0 and norms at 1, which would hide a mistake in either.
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    if class_name.endswith("ForCTC"):
        vocabulary = {token: i for i, token in enumerate(TOKENS)}
        (folder / "vocab.json").write_text(json.dumps({"eng": vocabulary} if kind == "mms" else vocabulary))
    return folder
