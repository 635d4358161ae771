all:
  eval:
    temps: [0.001, 0.0, 0.01]  # they divide Q-values, which lie far closer together than logits
vectors: &vectors
  runner:
    optimizer: muon
    lr: 1.5e-3
    lr_final_fraction: 0.02
    batch_size: 256
    n_step: 10
    target_every: 250
    epsilon_final: 0.01
teams: *vectors
doom: &images
  runner: &image_runner
    optimizer: muon
    lr: 1.5e-3
    gamma: 0.98
    rollout_steps: 8
    updates_per_log: 16
    replay_ratio: 2.0
    n_step: 5
    learning_starts: 2000
atari:
  runner:
    <<: *image_runner
    lr: 3.0e-3
    weight_decay: 0.1
    n_step: 3
    epsilon_final: 0.01
    epsilon_fraction: 0.05
    double_q: false  # the soft target already keeps the values from growing
    temperature: 0.1  # for rewards that are clipped to 1
    munchausen: 0.9
pixels: *images
grids: *images
goals:
  runner:
    gamma: 0.95
    n_step: 1  # as in a relabelled transition
    replay_ratio: 32.0
