"""The run: ids, budget, failures, stops and evaluation. Knows no method in particular."""
