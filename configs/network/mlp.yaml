# Dense layers alone, with a separate critic.
channels: []
kernels: []
strides: []
residual_blocks: 0
max_pool: false
hidden: [64, 64]
activation: tanh
layer_norm: false
shared: false
