# Elliptical episodic bonus: for learned features unlike those of the episode so far.
_target_: e3b
