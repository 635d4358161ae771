"""Brings what an older format stored up to today's, so that no other code knows an old layout."""
