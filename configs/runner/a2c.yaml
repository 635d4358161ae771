# Advantage actor-critic: one gradient step on each short rollout.
# Its defaults for each env family are in ../tuned/.
_target_: a2c
