# RND as the only reward, trained on its last 5,000 observations.
_target_: rnd
mode: replace
history: 5000
update_every: 16
batch_size: 64
lr: 1.0e-4
gamma: 0.99
scale_window: null
