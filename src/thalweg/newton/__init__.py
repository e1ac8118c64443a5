"""Newton's method on vectors, functions and distributions."""
