# Surprise minimisation: a bonus for observations like those of the episode so far.
_target_: smirl
