# A bonus for each observation that is new in its episode.
_target_: first_visit
