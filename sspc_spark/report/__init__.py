"""Results for people: pages, plots and sentences."""
