"""Comparing runs: groups, their statistics, figures, and the page that shows them."""
