"""Subspace clustering: the groups hidden in a few columns of a wide table."""
