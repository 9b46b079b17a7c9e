"""Grid searches that solve each distinct problem once, and tuning with no grid."""
