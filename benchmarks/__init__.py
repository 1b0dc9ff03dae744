"""Benchmarks that compare orfkit with the alternatives, on the same samples in the same run."""
