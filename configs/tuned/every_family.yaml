# Defaults under those of the env's family.
dqn:
  eval:
    temps: [0.001, 0.0, 0.01]  # they divide Q-values, which lie far closer together than logits
mappo:
  network:
    memory: lstm
