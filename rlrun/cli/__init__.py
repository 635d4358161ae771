"""The command line: Typer's commands, and what the terminal shows."""
