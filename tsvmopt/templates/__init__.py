"""Templates: each turns a declaration into a scikit-learn estimator."""
