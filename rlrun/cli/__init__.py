"""The command line: Typer commands, Hydra composition, and what the terminal shows."""
