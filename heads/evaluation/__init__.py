"""Cross-validation, metrics, intervals and plots."""
