"""The coarse levels of a `Fidelity`: each is searched in turn, and lends its trials to the next."""
