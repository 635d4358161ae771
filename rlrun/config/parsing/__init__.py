"""Reads YAML and typed values. It knows no config class, so any part may import it."""
