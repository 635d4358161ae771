"""The run folder: checkpoints, logs and plots."""
