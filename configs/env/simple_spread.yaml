# Three agents cover three landmarks without colliding.
_target_: pettingzoo
id: mpe2.simple_spread_v4
team_reward: true
