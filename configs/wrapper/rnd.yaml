# Random network distillation: a bonus for observations that are new.
_target_: rnd
