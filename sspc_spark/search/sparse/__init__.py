"""Sparse subspace clustering on arrays."""
