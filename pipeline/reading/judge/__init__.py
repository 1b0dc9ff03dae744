"""The word judges, which decide whether an attempt at a word was right: one for letters, and one for phones."""

from pathlib import Path

LETTER_JUDGE = Path(__file__).with_name("judge.safetensors")  # `rebuild/letter_judge.py` makes these weights.
PHONE_JUDGE = Path(__file__).with_name("phone_judge.safetensors")  # `rebuild/listener` makes these.
