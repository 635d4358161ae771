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
  steps: 799_744
  num_envs: 16
  runner:
    updates_per_log: 64
    lr: 2.0e-3
    lr_final_fraction: 0.1
    weight_decay: 0.1  # otherwise the weights grow, and each step counts for less
    replay_ratio: 32.0
    n_step: 3
    learning_starts: 5000
    atoms: 64
    tau: 0.03
    target_entropy: -0.5  # with less noise at first, Hopper settles for a dive forwards
    target_entropy_drop: 0.5  # a gait that has only been practised with noise can fall without it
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
  steps: 499_712
  runner:
    n_step: 1
    clipped_double_q: false
    target_entropy: -1.0
    target_entropy_drop: 0.0
env Hopper-v5:
  steps: 200_704
  num_envs: 8
  runner:
    replay_ratio: 64.0
env Walker2d-v5:
  steps: 401_408
env Ant-v5:
  steps: 499_712
  network:
    min_std: 1.0  # most of its inputs are contact forces, which are nearly always 0
  runner:
    critic_hidden: [256, 256]  # narrower ones keep it standing still for long
    n_step: 1
    tau: 0.1
    target_entropy: -1.0
    target_entropy_drop: 0.0
