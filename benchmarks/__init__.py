"""Benchmarks: run each from the project's root with `python -m benchmarks.<name>`."""
