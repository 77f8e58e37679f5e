"""Stateless operations on Vars, with PyTorch's names and arguments."""

from reference.functional.activations import (
    dropout,
    gelu,
    log_softmax,
    relu,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from reference.functional.attention import scaled_dot_product_attention
from reference.functional.convolution import conv2d
from reference.functional.dense import embedding, linear
from reference.functional.joining import concatenate, stack, where
from reference.functional.losses import binary_cross_entropy_with_logits, cross_entropy, mse_loss
from reference.functional.normalization import layer_norm
from reference.functional.pooling import adaptive_avg_pool2d, avg_pool2d, max_pool2d

__all__ = [
    "adaptive_avg_pool2d",
    "avg_pool2d",
    "binary_cross_entropy_with_logits",
    "concatenate",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "layer_norm",
    "linear",
    "log_softmax",
    "max_pool2d",
    "mse_loss",
    "relu",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "softmax",
    "stack",
    "tanh",
    "where",
]
