"""report.html: pages for a teacher, which work offline and from disk."""
