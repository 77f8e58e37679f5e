"""Stateless operations on Vars, with PyTorch's names and arguments."""
