"""Three users' tables, made up, with the groups that were planted in them."""
