"""The word judge, which decides whether an attempt at a word was right."""

from pathlib import Path

JUDGE_WEIGHTS = Path(__file__).with_name("judge.safetensors")  # `rebuild/judge.py` trains these weights.
