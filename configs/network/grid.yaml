# Small convolutions for a grid of a few cells, such as MiniGrid's 7×7.
channels: [16, 32]
kernels: [2, 2]
strides: [1, 1]
residual_blocks: 0
max_pool: false
hidden: [64]
activation: relu
layer_norm: true
shared: true
