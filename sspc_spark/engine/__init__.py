"""Spark plans: where the mathematics runs."""
