"""The commands and their options. Each takes its options, makes one call and prints the result."""
