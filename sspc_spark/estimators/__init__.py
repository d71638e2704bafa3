"""Estimators in the style of scikit-learn. They start no JVM."""
