"""The loop, and starting, stopping and resuming it."""
