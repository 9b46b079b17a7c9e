"""Searches over parameters: paths, grids and tuning."""
