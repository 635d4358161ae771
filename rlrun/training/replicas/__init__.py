"""Processes that train one run together. The first leads: it alone evaluates, and writes the run folder."""
