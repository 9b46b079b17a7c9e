"""The catalogue: short declarations on the public names alone, one file to a family."""

from tsvmopt.models.lookup import catalogue, find_model

__all__ = ["catalogue", "find_model"]
