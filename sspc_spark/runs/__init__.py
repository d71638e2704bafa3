"""Turning a clustering into a stored run, in one way for every plan and both families."""
