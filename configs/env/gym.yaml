# Any Gymnasium env with discrete actions: env.id=ID env.kwargs.NAME=VALUE
_target_: gym
