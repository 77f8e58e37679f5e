"""The reference beside PyTorch: `python -m benchmarks`, from the root of the repository."""
