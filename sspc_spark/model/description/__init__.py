"""What any clustering looks like to people: its profiles, and rules that approximate it."""
