"""Chooses a whole batch among listed or drawn points, for the searches with a global model."""
