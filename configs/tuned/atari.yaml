# Learning defaults for Atari. `all` always applies; a runner's or wrapper's section applies with it.
all:
  steps: 499_712  # the most whole rollouts within 500,000
  eval:
    episodes: 8
ppo:
  runner:
    optimizer: muon
    lr: 2.5e-3
    gamma: 0.98
    gae_lambda: 0.85
    rollout_steps: 128
    epochs: 3
    entropy_coef: 0.01
    value_coef: 1.0
a2c:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 1.5e-3
    entropy_coef: 0.01
    updates_per_log: 12
dqn:
  runner:
    optimizer: muon
    lr: 1.5e-3
    gamma: 0.98
    rollout_steps: 8
    updates_per_log: 16
    replay_ratio: 2.0
    n_step: 5
    learning_starts: 2000
planner:
  agent:
    rollouts: 36
    horizon: 12
    replan_every: 3
    discount: 0.95
    batch_size: 12
mcts:
  agent:
    rollouts: 36
    horizon: 12
    replan_every: 3
    discount: 0.95
world_model:
  steps: 100_000
  num_envs: 4
  runner:
    rounds: 20  # short ones, because the policy soon finds the flaws of any one model
    imagined_steps: 100_000
    imagined_envs: 64
    model:
      sprites: 16
      blocks: 2
      updates: 1200
      batch_size: 128
      weight_decay: 0.05
      focus: 1.0
world_model/ppo:
  runner:
    policy:
      rollout_steps: 32
      epochs: 2
