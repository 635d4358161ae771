# Learns a model of the game, and trains the policy inside it.
# Its defaults for each env family are in ../tuned/.
_target_: world_model
