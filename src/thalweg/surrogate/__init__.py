"""Trials as training data, the one model of them, and what it says of noise, trend and errors."""
