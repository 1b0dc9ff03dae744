"""What the representations encode."""
