"""wav2vec2: finding a checkpoint, and a tuned forward pass that gives every layer."""
