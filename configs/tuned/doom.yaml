# Learning defaults for Doom. `all` always applies; a runner's or wrapper's section applies with it.
all:
  steps: 150_000
ppo:
  runner:
    optimizer: muon
    lr: 5.0e-3
    gamma: 0.98
    gae_lambda: 0.9
    rollout_steps: 128
    epochs: 3
    entropy_coef: 0.001
    value_coef: 0.25
a2c:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 1.5e-3
    entropy_coef: 0.03
    value_coef: 0.25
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
    rollouts: 12
    horizon: 20
    replan_every: 4
    discount: 0.98
    batch_size: 12
mcts:
  agent:
    rollouts: 12
    horizon: 20
    policy_horizon: 8
    replan_every: 4
    batch_size: 4
world_model:
  steps: 40_000
  num_envs: 4
  runner:
    imagined_steps: 30_000
    model:
      updates: 1000
world_model/ppo:
  runner:
    policy:
      rollout_steps: 32
