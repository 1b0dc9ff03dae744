"""A teacher's work: scoring recordings, reports, exports and erasure."""
