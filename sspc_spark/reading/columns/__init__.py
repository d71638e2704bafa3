"""What each column holds: numbers as people write them, profiles, and the choice of features."""
