vectors:
  runner:
    optimizer: muon
    lr: 3.0e-3
    rollout_steps: 64
    epochs: 4
    batch_size: 128
    entropy_coef: 0.003
mujoco:
  steps: 499_712
  num_envs: 16
  network: &relu
    activation: relu
    layer_norm: true
  runner:
    lr: 1.5e-3  # with larger steps the noise dies early, and Hopper may settle for standing still
    gamma: 0.995  # with a shorter horizon, a dive forwards beats a gait
    rollout_steps: 128
    epochs: 6
    batch_size: 512
    entropy_coef: 0.0
box2d:
  steps: 999_424
  num_envs: 16
  network: *relu
  runner:
    lr: 1.5e-3
    rollout_steps: 256
    epochs: 6
    batch_size: 512
    entropy_coef: 0.0
grids:
  num_envs: 16
  runner:
    optimizer: muon
    lr: 5.0e-3
    rollout_steps: 64
    epochs: 2
    batch_size: 256
    entropy_coef: 0.01
atari: &atari
  runner:
    optimizer: muon
    lr: 2.5e-3
    gamma: 0.98
    gae_lambda: 0.85
    rollout_steps: 128
    epochs: 3
    entropy_coef: 0.01
    value_coef: 1.0
pixels: *atari
doom:
  runner:
    optimizer: muon
    lr: 5.0e-3
    rollout_steps: 128
    epochs: 3
    entropy_coef: 0.005
    value_coef: 0.25
    hidden_critic: true  # the screen shows no health, and death comes long after its cause
teams:
  steps: 307_200
  num_envs: 32
  network:
    memory_size: 32
  runner:
    optimizer: muon
    lr: 3.0e-3
    gae_lambda: 0.8  # team-mates' actions make long traces noisy
    rollout_steps: 32
    sequence_length: 16
    epochs: 4
    batch_size: 768
    entropy_coef: 0.003

env CartPole-v1:
  steps: 49_152
env LunarLander-v3: &lander
  steps: 299_008
  runner:
    lr: 2.0e-3
    gamma: 0.995
    rollout_steps: 128
    batch_size: 256
    entropy_coef: 0.003
env LunarLanderContinuous-v3: *lander
env defend_the_line:  # what an action earns follows within a second or two
  runner: &prompt_rewards
    gamma: 0.98
    gae_lambda: 0.9
    entropy_coef: 0.001
    hidden_critic: false
env take_cover:
  steps: 100_000
  runner:
    <<: *prompt_rewards
    rollout_steps: 64  # at 32, it learns a worse policy
env my_way_home:  # the goal is hundreds of steps away
  steps: 1_499_136
  num_envs: 16
  runner:
    lr_final_fraction: 0.3
    gamma: 0.995
    gae_lambda: 0.93
    epochs: 2
    batch_size: 512
    entropy_coef: 0.01
    value_coef: 1.0
    hidden_critic: false
env simple_spread_v4:  # its reward is dense, so a short trace takes out team-mates' noise
  steps: 1_024_000
  num_envs: 128
  env:
    agent_id: false  # agents that know their number may each keep to one landmark, however far it is
  network:
    <<: *relu
    hidden: [128, 128]
    memory: null  # each agent sees where all the others are
  runner:
    lr: 6.0e-3
    lr_final_fraction: 0.02
    gamma: 0.8
    gae_lambda: 0.3
    rollout_steps: 25
    sequence_length: 5
    epochs: 3
    batch_size: 1600
    entropy_coef: 0.05  # with less, the team settles on a poor way to share the landmarks out
    entropy_final_fraction: 0.0
