"""Many envs stepped in a fixed order, in this process or in workers."""
