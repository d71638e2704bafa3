"""The spatial index behind `dbscan` and `neighbours`, and the three walks over it."""
