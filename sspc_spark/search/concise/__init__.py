"""The default search: a short list of groups, and a model of the rows that labels new ones."""
