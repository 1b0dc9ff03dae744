"""Speech encoders: finding a checkpoint, and computing its layers."""
