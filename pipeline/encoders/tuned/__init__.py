"""A faster forward pass, for the architectures that it computes exactly as transformers does."""
