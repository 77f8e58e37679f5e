"""Saving and loading safetensors files."""
