# Name a cue that was shown ten steps ago. It needs network.memory=lstm.
_target_: gym
id: Recall-v0
