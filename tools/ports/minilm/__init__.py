"""all-MiniLM-L6-v2: transformers against examples/language/bert.py."""

import copy

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import reference as nn
from examples.language import bert, hub
from tools.ports.pair import Pair, bytes_of

TEXTS = ["The cat sat on the mat today.", "A port must give the same numbers."]


def embed(model, ids):
    """The pooling that sentence-transformers adds, and that the port has built in."""
    return torch.nn.functional.normalize(model(ids).last_hidden_state.mean(1))


def embed_in_port(model, ids):
    return model(ids, ids.tape.var_no_grad(np.ones(ids.shape, np.float32)))


def load(repeats: int) -> Pair:
    folder = hub.download(hub.MINILM)
    # Copied, or weights that are mapped from the file would count as the check's memory.
    original = copy.deepcopy(AutoModel.from_pretrained(folder))
    port = bert.from_folder(folder)
    tokens = AutoTokenizer.from_pretrained(folder)(TEXTS, truncation=True, max_length=8)
    ids = np.tile(tokens["input_ids"], (repeats, 1))

    @torch.no_grad()
    def forward_both():
        embed(original, torch.from_numpy(ids))
        nn.predict(port, ids, np.ones(ids.shape, np.float32))

    size = bytes_of(original.state_dict().values(), port.state_dict().values())
    waive = {"author.port-weights": "pooler"}
    options = {"call": embed, "port_call": embed_in_port, "waive": waive}
    return Pair(original, port, ids, forward_both, size, options)
