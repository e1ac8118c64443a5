"""Searches that keep a surrogate. Each is a choice of `Parts`, which one course runs."""
