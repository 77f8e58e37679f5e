"""A Llama decoder with the keys of transformers, greedy decoding, and LoRA."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import reference as nn
from reference import functional as F

# For each attention layer, the keys and values of the tokens so far.
Cache = dict[nn.Layer, tuple[np.ndarray, np.ndarray]]


def rotate(x: nn.Var, start: int, theta: float) -> nn.Var:
    """Turn each pair of features of x (..., L, D) by an angle that grows with the position."""
    length, half = x.shape[-2], x.shape[-1] // 2
    angles = np.outer(np.arange(start, start + length), theta ** (-np.arange(half) / half))
    cos, sin = np.cos(angles), np.sin(angles)
    swapped = F.concatenate([x[..., half:], x[..., :half]], -1)
    return x * np.hstack([cos, cos]) + swapped * np.hstack([-sin, sin])


class Attention(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.groups, self.theta = config["num_key_value_heads"], config["rope_theta"]
        self.head_size = width // config["num_attention_heads"]
        self.q_proj = nn.Linear(width, width, bias=False)
        self.k_proj = nn.Linear(width, self.groups * self.head_size, bias=False)
        self.v_proj = nn.Linear(width, self.groups * self.head_size, bias=False)
        self.o_proj = nn.Linear(width, width, bias=False)

    def forward(self, tape: nn.Tape, x: nn.Var, cache: Cache | None) -> nn.Var:
        count, length, _ = x.shape
        # (N, groups, heads in a group, L, D): a group's one key and value head broadcasts.
        q, k, v = (
            projection(x)
            .reshape(count, length, self.groups, -1, self.head_size)
            .transpose(0, 2, 3, 1, 4)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        start = cache[self][0].shape[-2] if cache and self in cache else 0
        q, k = rotate(q, start, self.theta), rotate(k, start, self.theta)
        if cache is not None:
            if start:
                k, v = (F.concatenate(pair, -2) for pair in zip(cache[self], (k, v), strict=True))
            cache[self] = k.value, v.value
        earlier = np.tri(length, start + length, start, dtype=bool)
        out = F.scaled_dot_product_attention(q, k, v, earlier)
        return self.o_proj(out.transpose(0, 3, 1, 2, 4).reshape(x.shape))


class MLP(nn.Layer):
    def __init__(self, width: int, wide: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(width, wide, bias=False)
        self.up_proj = nn.Linear(width, wide, bias=False)
        self.down_proj = nn.Linear(wide, width, bias=False)

    def forward(self, tape: nn.Tape, x: nn.Var) -> nn.Var:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, eps = config["hidden_size"], config["rms_norm_eps"]
        self.input_layernorm = nn.RMSNorm(width, eps)
        self.self_attn = Attention(config)
        self.post_attention_layernorm = nn.RMSNorm(width, eps)
        self.mlp = MLP(width, config["intermediate_size"])

    def forward(self, tape: nn.Tape, x: nn.Var, cache: Cache | None) -> nn.Var:
        x = x + self.self_attn(self.input_layernorm(x), cache)
        return x + self.mlp(self.post_attention_layernorm(x))


class Llama(nn.Layer):
    """Token ids (N, L) to the logits of each next token, (N, L, vocabulary)."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        width, vocabulary = config["hidden_size"], config["vocab_size"]
        self.embed_tokens = nn.Embedding(vocabulary, width)
        self.layers = nn.ModuleList(Block(config) for _ in range(config["num_hidden_layers"]))
        self.norm = nn.RMSNorm(width, config["rms_norm_eps"])
        self.lm_head = nn.Linear(width, vocabulary, bias=False)
        if config["tie_word_embeddings"]:
            self.lm_head.weight = self.embed_tokens.weight

    def forward(self, tape: nn.Tape, ids: nn.Var, cache: Cache | None = None) -> nn.Var:
        x = self.embed_tokens(ids)
        for block in self.layers:
            x = block(x, cache)
        return self.lm_head(self.norm(x))


def from_folder(folder: str) -> Llama:
    model = Llama(json.loads(Path(folder, "config.json").read_bytes()))
    nn.load(model, folder, rename={r"^model\.": ""})
    return model


def generate(model: Llama, prompt: list[int], most: int, end: int) -> Iterator[int]:
    """Give the likeliest next token, up to `most` times or until it is `end`."""
    cache: Cache = {}
    ids = prompt
    for _ in range(most):
        ids = [int(nn.predict(model, [ids], cache=cache)[0, -1].argmax())]
        yield ids[0]
        if ids[0] == end:
            return


def next_token_loss(logits: nn.Var, targets: np.ndarray) -> nn.Var:
    """The mean cross entropy of logits (N, L, vocabulary) against (N, L); -100 doesn't count."""
    return F.cross_entropy(logits.reshape(targets.size, -1), targets.ravel())


class LoRA(nn.Layer):
    """A Linear plus a correction of low rank, which starts as zero (Hu et al., 2021)."""

    def __init__(self, base: nn.Linear, rank: int, dropout: float) -> None:
        super().__init__()
        self.base = base
        self.dropout = nn.Dropout(dropout)
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)
        self.up.set_parameter("weight", np.zeros(self.up.weight.shape))

    def forward(self, tape: nn.Tape, x: nn.Var) -> nn.Var:
        return self.base(x) + self.up(self.down(self.dropout(x)))


def add_lora(model: Llama, rank: int = 8, dropout: float = 0.1) -> None:
    """Freeze the model, and adapt its queries and values. New layers start unfrozen."""
    model.freeze()
    for block in model.layers:
        attention = block.self_attn
        attention.q_proj = LoRA(attention.q_proj, rank, dropout)
        attention.v_proj = LoRA(attention.v_proj, rank, dropout)
