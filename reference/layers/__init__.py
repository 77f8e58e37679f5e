"""Built-in layers, with PyTorch's names, arguments, defaults, state keys and weight layouts."""
