# Intrinsic curiosity: a bonus for transitions whose effect was not foreseen.
_target_: icm
