# Any Gymnasium env: env.id=ID env.kwargs.NAME=VALUE
_target_: gym
