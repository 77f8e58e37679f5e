"""check_module on real models, with each finding confirmed in plain PyTorch."""
