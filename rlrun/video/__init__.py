"""Laying out frames, and sending them to a file or a window."""
