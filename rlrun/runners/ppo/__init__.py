"""Proximal policy optimisation, for one agent or a team."""
