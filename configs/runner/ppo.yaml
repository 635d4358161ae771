# Proximal policy optimisation: the default, and the first to try.
# Its defaults for each env family are in ../tuned/.
_target_: ppo
