all:
  num_envs: 4
  eval:
    temps: [0.0, 0.5, 1.0]
  runner:
    lr: 1.0e-3
    lr_final_fraction: 0.3
    rollout_steps: 8
    updates_per_log: 32
    replay_ratio: 128.0
    learning_starts: 2000
    critic_hidden: [128, 128]
    tau: 0.01
    actor_every: 2
    initial_temperature: 0.01
    normalize_rewards: true
vectors: &vectors
  network:
    hidden: [128, 128]
    activation: relu
    layer_norm: true
teams: *vectors
mujoco:
  steps: 249_856
  num_envs: 8
  runner:
    updates_per_log: 64
    lr: 2.0e-3
    lr_final_fraction: 0.1
    weight_decay: 0.1  # otherwise the weights grow, and each step counts for less
    replay_ratio: 64.0
    n_step: 3
    learning_starts: 5000
    tau: 0.03
    initial_temperature: 0.02
    target_entropy_drop: 1.0  # a gait that has only been practised with noise can fall without it
    reward_scale: 0.1
    normalize_rewards: false
    mean_error_share: 0.1
goals:
  runner:
    gamma: 0.95
    hindsight: 0.8
    normalize_rewards: false  # the real goal may never pay, and so gives no scale
    learning_starts: 1000
pixels: &images
  runner:
    replay_size: 100_000
    replay_ratio: 16.0
    batch_size: 128
    n_step: 3
doom: *images

env HalfCheetah-v5:  # it cannot fall, so it needs neither caution nor quick news of a fall
  runner:
    n_step: 1
    clipped_double_q: false
env Hopper-v5:  # with less noise or a shorter horizon, it settles for a dive forwards
  runner:
    gamma: 0.995
    n_step: 5
    target_entropy: -0.3
    target_entropy_drop: 0.7
