"""From what the machine heard and what a person corrected, to the counts that everyone sees."""
