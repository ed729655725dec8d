"""Estimators that cluster vectors, in the manner of scikit-learn."""
