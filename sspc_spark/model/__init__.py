"""Fitted models, on arrays."""
