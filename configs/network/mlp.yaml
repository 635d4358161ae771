# Dense layers alone, with a separate critic.
channels: []
kernels: []
strides: []
residual_blocks: 0
hidden: [64, 64]
activation: tanh
layer_norm: false
shared: false
