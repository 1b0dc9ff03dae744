"""Feature extraction: planning what a cache lacks, checking disk space, and running the work in parallel."""
