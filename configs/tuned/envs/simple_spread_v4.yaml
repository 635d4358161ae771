# Defaults over those of the env's family. Its reward is dense, so a short trace takes out team-mates' noise.
all:
  eval:
    episodes: 64
ppo:
  steps: 512_000
  num_envs: 128
  runner:
    lr: 5.0e-3
    gamma: 0.9
    gae_lambda: 0.3
    rollout_steps: 25
    sequence_length: 5
    epochs: 3
    batch_size: 1600
    entropy_coef: 0.01
