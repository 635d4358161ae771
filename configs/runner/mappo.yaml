# PPO with memory, whose critic also reads a team's global state.
# It builds on PPO's defaults in ../tuned/.
_target_: mappo
