"""Real speech, edited into what a classroom is like: `python -m benchmarks.classroom`."""
