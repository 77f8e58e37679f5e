"""Optimizers, with PyTorch's update rules and defaults, and gradient clipping."""

from reference.optim.clipping import clip_grad_norm_
from reference.optim.rules import SGD, Adam, AdamW

__all__ = ["SGD", "Adam", "AdamW", "clip_grad_norm_"]
