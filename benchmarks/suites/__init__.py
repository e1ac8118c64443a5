"""The benchmarks, by subject. Each is a function that yields the rows of its tables."""
