"""`rlrun train -m`, and resuming a sweep."""
