"""A BERT encoder with the keys of transformers, and mean pooling as in sentence-transformers."""

import json
from pathlib import Path

import numpy as np

import reference as nn
from reference import functional as F


class Embeddings(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.word_embeddings = nn.Embedding(config["vocab_size"], width, config["pad_token_id"])
        self.position_embeddings = nn.Embedding(config["max_position_embeddings"], width)
        self.token_type_embeddings = nn.Embedding(config["type_vocab_size"], width)
        self.LayerNorm = nn.LayerNorm(width, config["layer_norm_eps"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])

    def forward(self, tape: nn.Tape, ids: nn.Var) -> nn.Var:
        positions = self.position_embeddings(tape.var_no_grad(np.arange(ids.shape[1])))
        first_segment = self.token_type_embeddings(tape.var_no_grad(0))
        return self.dropout(self.LayerNorm(self.word_embeddings(ids) + first_segment + positions))


class SelfAttention(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.heads = config["num_attention_heads"]
        self.p = config["attention_probs_dropout_prob"]
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))

    def forward(self, tape: nn.Tape, x: nn.Var, mask: np.ndarray) -> nn.Var:
        q, k, v = (
            projection(x).reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)
            for projection in (self.query, self.key, self.value)
        )
        out = F.scaled_dot_product_attention(q, k, v, mask, self.p if self.training() else 0)
        return out.swapaxes(1, 2).reshape(x.shape)


class AddAndNorm(nn.Layer):
    def __init__(self, config: dict, in_features: int) -> None:
        super().__init__()
        self.dense = nn.Linear(in_features, config["hidden_size"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])

    def forward(self, tape: nn.Tape, x: nn.Var, residual: nn.Var) -> nn.Var:
        return self.LayerNorm(self.dropout(self.dense(x)) + residual)


class Block(nn.Layer):
    def __init__(self, config: dict) -> None:
        super().__init__()
        width, wide = config["hidden_size"], config["intermediate_size"]
        self.attention = nn.ModuleDict(
            {"self": SelfAttention(config), "output": AddAndNorm(config, width)}
        )
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(width, wide)})
        self.output = AddAndNorm(config, wide)

    def forward(self, tape: nn.Tape, x: nn.Var, mask: np.ndarray) -> nn.Var:
        x = self.attention["output"](self.attention["self"](x, mask), x)
        return self.output(F.gelu(self.intermediate["dense"](x)), x)


class SentenceEncoder(nn.Layer):
    """Token ids (N, L) and a mask (N, L), which is 0 at padding, to unit vectors (N, width)."""

    def __init__(self, config: dict) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        blocks = nn.ModuleList(Block(config) for _ in range(config["num_hidden_layers"]))
        self.encoder = nn.ModuleDict({"layer": blocks})

    def forward(self, tape: nn.Tape, ids: nn.Var, mask: nn.Var) -> nn.Var:
        x = self.embeddings(ids)
        for block in self.encoder["layer"]:
            x = block(x, mask[:, None, None, :] != 0)
        pooled = (x * mask[:, :, None]).sum(1)
        return pooled / (pooled * pooled).sum(1, keepdims=True).sqrt()


def from_folder(folder: str) -> SentenceEncoder:
    model = SentenceEncoder(json.loads(Path(folder, "config.json").read_bytes()))
    nn.load(model, folder, ignore=[r"^pooler\.", r"\.position_ids$"])
    return model
