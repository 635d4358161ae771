# Intrinsic curiosity: a bonus for moves whose effect was not foreseen.
_target_: icm
