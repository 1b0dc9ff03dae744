"""The alternative to `orfkit extract`: transformers one file at a time, openSMILE, Praat and h5py.

python -m benchmarks.plain_script FOLDER MODEL OUT.h5 float32|autocast
"""

import sys
from pathlib import Path

import h5py
import opensmile
import parselmouth
import soundfile
import torch
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2ForCTC


def main(folder: str, name: str, out: str, precision: str) -> None:
    """Extract the features of every WAV file in `folder` with the checkpoint `name`, into the HDF5 file `out`."""
    preprocessor, model = Wav2Vec2FeatureExtractor.from_pretrained(name), Wav2Vec2ForCTC.from_pretrained(name)
    levels = (opensmile.FeatureLevel.LowLevelDescriptors, opensmile.FeatureLevel.Functionals)
    smiles = {level.name: opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level) for level in levels}
    with h5py.File(out, "w") as file:
        for path in sorted(Path(folder).glob("*.wav")):
            samples, rate = soundfile.read(path, dtype="float32")
            values = preprocessor(samples, sampling_rate=rate, return_tensors="pt").input_values
            with torch.inference_mode(), torch.autocast("cpu", enabled=precision == "autocast"):
                output = model(values, output_hidden_states=True)
            group = file.create_group(path.stem)
            group["layers"] = torch.cat(output.hidden_states).float().numpy()
            group["log_probs"] = output.logits[0].float().log_softmax(-1).numpy()
            for level, smile in smiles.items():
                group[level] = smile.process_signal(samples, rate).to_numpy()
            sound = parselmouth.Sound(samples.astype(float), rate)
            group["pitch"] = sound.to_pitch_ac(0.01, 75, pitch_ceiling=800).selected_array["frequency"]
            group["intensity"] = sound.to_intensity(100, 0.01).values


if __name__ == "__main__":
    main(*sys.argv[1:])
