"""The kinds of work that fill a cache. Each is a function from a batch of tasks to their outputs."""
