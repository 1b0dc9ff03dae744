"""orfkit beside the alternatives, on the same samples in the same run."""
