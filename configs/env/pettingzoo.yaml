# Any parallel PettingZoo env: env.id=MODULE env.kwargs.NAME=VALUE
_target_: pettingzoo
