# ICM as the only reward, trained on its last 3,000 transitions.
_target_: icm
mode: replace
history: 3000
update_every: 16
batch_size: 64
lr: 1.0e-4
gamma: 0.99
scale_window: null
