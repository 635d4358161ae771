# Swing a pendulum up with a continuous torque.
_target_: gym
id: Pendulum-v1
