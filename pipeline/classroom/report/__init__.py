"""The HTML report for a teacher. Its pages work offline, opened straight from disk."""
