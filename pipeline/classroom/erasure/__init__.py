"""Taking a child out of the records, the caches and the reports."""
