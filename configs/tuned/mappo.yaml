# Over those of ppo.yaml.
all:
  network:
    memory: lstm
