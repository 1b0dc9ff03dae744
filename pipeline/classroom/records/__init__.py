"""The records: who each reading belongs to, and what people decided about it, in one SQLite file."""
