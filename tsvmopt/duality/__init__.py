"""Certificates, and the derivation of a model's dual in symbols."""
