"""Fetching the two models."""

from huggingface_hub import snapshot_download

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(name: str) -> str:
    """Give a folder with a model's weights, configuration and tokenizer."""
    wanted = ["model.safetensors", "config.json", "generation_config.json", "tokenizer*.json"]
    return snapshot_download(name, allow_patterns=wanted)
