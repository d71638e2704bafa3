"""Exact neighbour counts and DBSCAN in one subspace."""
