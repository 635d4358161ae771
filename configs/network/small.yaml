# Two thin convolutions: the quick choice on a CPU.
channels: [16, 32]
kernels: [4, 4]
strides: [4, 2]
residual_blocks: 0
max_pool: false
hidden: [128]
activation: relu
layer_norm: true
shared: true
