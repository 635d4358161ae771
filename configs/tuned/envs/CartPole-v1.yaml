# Defaults over those of the env's family.
ppo:
  steps: 49_152
