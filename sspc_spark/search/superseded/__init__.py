"""The default search: a few clusters that explain the table, found with no parameters."""
