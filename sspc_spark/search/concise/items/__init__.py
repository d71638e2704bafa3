"""Fitting the mixture model to rows of items: baskets, ratings and networks."""
