"""The run folder: checkpoints, logs, videos and plots."""
