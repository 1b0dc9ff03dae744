"""A researcher's work on a cache: training, sweeps and probes."""
