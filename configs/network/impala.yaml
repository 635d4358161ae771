# The residual network of Espeholt et al. (2018), with LayerNorm on its dense layer. It wants a GPU.
channels: [16, 32, 32]
kernels: [3, 3, 3]
strides: [2, 2, 2]
residual_blocks: 2
max_pool: false
hidden: [256]
activation: relu
layer_norm: true
shared: true
