"""Measures thalweg beside its peers. `python -m benchmarks` lists the benchmarks."""
