"""Decoding, trimming, acoustic features and augmentation."""
