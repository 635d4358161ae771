# The trained policy, sampled at a temperature.
_target_: policy
