# The network of Mnih et al. (2015).
channels: [32, 64, 64]
kernels: [8, 4, 3]
strides: [4, 2, 1]
residual_blocks: 0
max_pool: false
hidden: [512]
activation: relu
layer_norm: false
shared: true
