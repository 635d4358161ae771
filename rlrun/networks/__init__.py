"""Encoders, heads, normalisers and the optimiser."""
