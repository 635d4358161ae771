# Three thin convolutions with max-pools. It costs a little more than `small`, and needs less data.
channels: [16, 32, 64]
kernels: [4, 3, 3]
strides: [4, 1, 1]
residual_blocks: 0
max_pool: true
hidden: [128]
activation: relu
layer_norm: true
shared: true
