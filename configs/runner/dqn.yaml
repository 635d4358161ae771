# Double, dueling, n-step Q-learning from a replay.
# Its defaults for each env family are in ../tuned/.
_target_: dqn
