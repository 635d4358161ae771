# Defaults over those of the env's family.
ppo:
  steps: 49_152
a2c:
  steps: 300_000
  runner:
    entropy_coef: 0.06  # a policy that never falls gets no signal, and drifts
