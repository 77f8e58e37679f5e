"""Mistakes for the port of MiniLM."""

import numpy as np

import reference as nn
from examples.language import bert
from reference import functional as F
from tools.ports.planting import layers, mistake, reload, rewrite

FIRST = "encoder.layer.0"


@mistake(
    "epsilon", "embeddings.LayerNorm", "https://github.com/huggingface/transformers/issues/532"
)
def layer_norm_epsilon(port):
    """The layer norms have a fixed epsilon, and not the checkpoint's."""
    for norm in layers(port, nn.LayerNorm):
        norm.eps = 1e-5


@mistake("norm", "embeddings.LayerNorm", "https://github.com/LBANN/lbann/pull/2024")
def unbiased_variance(port):
    """The layer norms divide the sum of squares by n - 1."""

    def forward(self, tape, x):
        x = x - x.mean(-1, keepdims=True)
        variance = (x * x).sum(-1, keepdims=True) / (x.shape[-1] - 1)
        return x / (variance + self.eps).sqrt() * tape.var(self.weight) + tape.var(self.bias)

    rewrite(port, nn.LayerNorm, forward=forward)


@mistake(
    "activation",
    f"{FIRST}.intermediate.intermediate_act_fn",
    "https://github.com/huggingface/candle/pull/900",
)
def tanh_gelu(port):
    """What the port's framework calls GELU is the approximation with tanh."""

    def forward(self, tape, x, mask):
        x = self.attention["output"](self.attention["self"](x, mask), x)
        return self.output(F.gelu(self.intermediate["dense"](x), "tanh"), x)

    rewrite(port, bert.Block, forward=forward)


@mistake("indices", "embeddings", "https://github.com/sbryngelson/ANEForge/pull/257")
def shifted_positions(port):
    """The positions are two off, since BERT and RoBERTa start counting at different rows."""

    def forward(self, tape, ids):
        positions = self.position_embeddings(tape.var_no_grad(np.arange(ids.shape[1]) + 2))
        segment = self.token_type_embeddings(tape.var_no_grad(0))
        return self.dropout(self.LayerNorm(self.word_embeddings(ids) + segment + positions))

    rewrite(port, bert.Embeddings, forward=forward)


@mistake("indices", "embeddings", "https://github.com/john-hewitt/structural-probes/issues/13")
def second_segment(port):
    """A single sentence is marked as segment 1, and not 0."""

    def forward(self, tape, ids):
        positions = self.position_embeddings(tape.var_no_grad(np.arange(ids.shape[1])))
        segment = self.token_type_embeddings(tape.var_no_grad(1))
        return self.dropout(self.LayerNorm(self.word_embeddings(ids) + segment + positions))

    rewrite(port, bert.Embeddings, forward=forward)


@mistake("attention", f"{FIRST}.attention.self", "https://github.com/mlc-ai/mlc-llm/pull/3426")
def unscaled_scores(port):
    """The attention's scores aren't divided by the root of a head's width."""

    def forward(self, tape, x, mask):
        split = (*x.shape[:2], self.heads, -1)
        q, k, v = (f(x).reshape(split).swapaxes(1, 2) for f in (self.query, self.key, self.value))
        out = F.scaled_dot_product_attention(q, k, v, mask, scale=1.0)
        return out.swapaxes(1, 2).reshape(x.shape)

    rewrite(port, bert.SelfAttention, forward=forward)


@mistake(
    "lost tensor", f"{FIRST}.attention.self.query", "https://github.com/paiml/aprender/issues/2769"
)
def no_attention_biases(port):
    """The projections to queries, keys and values leave out their biases."""
    for attention in layers(port, bert.SelfAttention):
        attention.query.bias = attention.key.bias = attention.value.bias = None


@mistake(
    "layout", f"{FIRST}.attention.output.dense", "https://github.com/AutoGPTQ/AutoGPTQ/pull/139"
)
def transposed_matrix(port):
    """A conversion omits a transposition, which a square matrix's shape doesn't betray."""
    reload(port, "attention.output.dense.weight", np.transpose)


@mistake("output", "", "https://github.com/huggingface/candle/issues/380")
def no_unit_length(port):
    """The mean of the tokens isn't scaled to a length of 1."""

    def forward(self, tape, ids, mask):
        x = self.embeddings(ids)
        for block in self.encoder["layer"]:
            x = block(x, mask[:, None, None, :] != 0)
        return x.mean(1)

    rewrite(port, bert.SentenceEncoder, forward=forward)
