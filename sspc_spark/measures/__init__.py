"""Measures of a clustering's quality."""
