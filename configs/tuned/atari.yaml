all: {steps: 100000}
ppo:
  runner: {rollout_steps: 64, epochs: 3, lr: 2.0e-3}
