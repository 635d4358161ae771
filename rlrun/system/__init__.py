"""The process and the machine: signals, cores, memory, secrets, the user's code, and cleaning up."""
