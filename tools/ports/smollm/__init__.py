"""SmolLM2-135M-Instruct in float32: transformers against mlx-lm's llama."""

from pathlib import Path

import mlx.core as mx
import numpy as np
import torch
from mlx.utils import tree_flatten
from mlx_lm.utils import load_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from examples.language import hub
from tools.ports.pair import Pair, bytes_of

TEXTS = ["The cat sat on the mat all day long.", "A port must give the same numbers as before."]


def logits(model, ids):
    return model(ids, use_cache=False).logits


def load(repeats: int) -> Pair:
    folder = hub.download(hub.SMOLLM)
    original = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    port, _ = load_model(Path(folder))
    port.set_dtype(mx.float32)
    mx.eval(port.parameters())
    mx.clear_cache()
    tokens = AutoTokenizer.from_pretrained(folder)(TEXTS, truncation=True, max_length=8)
    ids = np.tile(tokens["input_ids"], (repeats, 1))

    @torch.no_grad()
    def forward_both():
        logits(original, torch.from_numpy(ids))
        mx.eval(port(mx.array(ids)))

    size = bytes_of(original.parameters(), dict(tree_flatten(port.parameters())).values())
    return Pair(original, port, ids, forward_both, size, {"call": logits})
