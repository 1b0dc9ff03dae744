"""The families of encoders that orfkit can run, by the `model_type` in their config.json."""

from orfkit.pipeline.encoders.families.family import Family
from orfkit.pipeline.encoders.families.listener import (
    LISTENER,
    WITHOUT_HEADS,
    ListenerEncoderFamily,
    ListenerFamily,
)
from orfkit.pipeline.encoders.families.wav2vec2 import Wav2Vec2Family
from orfkit.pipeline.encoders.families.whisper import WhisperFamily

FAMILIES: dict[str, Family] = {
    "wav2vec2": Wav2Vec2Family("Wav2Vec2ForCTC"),  # XLS-R and MMS are of this type too.
    "hubert": Wav2Vec2Family("HubertForCTC"),
    "data2vec-audio": Wav2Vec2Family(
        "Data2VecAudioForCTC", fixed={"feat_extract_norm": "layer", "do_stable_layer_norm": False}
    ),
    "wavlm": Wav2Vec2Family("WavLMForCTC", tuned=False),  # The tuned attention has no relative position bias.
    "whisper": WhisperFamily(),
    WITHOUT_HEADS: ListenerEncoderFamily(),
    LISTENER: ListenerFamily(),
}
