"""Solvers for problems that are not convex."""
