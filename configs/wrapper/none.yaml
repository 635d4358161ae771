# The task reward alone.
_target_: none
