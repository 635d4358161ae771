"""Simulators, their preprocessing, and the batch that steps many of them."""
