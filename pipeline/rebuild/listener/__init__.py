"""What makes the listener: its training speech, its phone head and its word judge."""
