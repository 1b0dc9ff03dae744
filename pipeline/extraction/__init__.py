"""The one pass over the audio: what needs doing, whether it fits, and doing it on every core."""
