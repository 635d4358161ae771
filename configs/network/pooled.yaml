# Three thin convolutions with max-pools: a wider view than `small` has, for a little more time.
channels: [16, 32, 64]
kernels: [4, 3, 3]
strides: [4, 1, 1]
residual_blocks: 0
max_pool: true
hidden: [128]
activation: relu
layer_norm: true
shared: true
