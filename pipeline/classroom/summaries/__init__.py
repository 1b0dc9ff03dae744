"""Figures for pupils, classes and programmes, from the records. They count children, and never pool rounds."""
