"""Density-based subspace clustering on arrays."""
