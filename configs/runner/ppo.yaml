# Proximal policy optimisation. Its defaults for each env family are in ../tuned/.
_target_: ppo
