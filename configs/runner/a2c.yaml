# Advantage actor-critic, on 5-step returns.
# Its defaults for each env family are in ../tuned/.
_target_: a2c
