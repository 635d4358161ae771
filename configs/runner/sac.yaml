# Soft actor-critic, for continuous actions.
# Its defaults for each env family are in ../tuned/.
_target_: sac
