"""Records, errors, linear algebra and the search space. Knows nothing of methods."""
