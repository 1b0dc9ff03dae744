"""Turning cached log-probabilities and contours into word times, miscues and reading measures."""
