"""Grids and searches. Each job is `rlrun resume` on its run folder, in a process of its own."""
