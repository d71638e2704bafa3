"""Reading inputs and storing runs."""
