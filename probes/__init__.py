"""Probes that measure what the learned representations encode."""
