"""What an env keeps inside: the trial that finds it out, and snapshots of it."""
