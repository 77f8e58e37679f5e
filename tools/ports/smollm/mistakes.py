"""Mistakes for the port of SmolLM2."""

import mlx.core as mx
import mlx.nn as nn
from mlx_lm.models import llama

from tools.ports.planting import layers, mistake, rewrite

FIRST = "model.layers.0"


@mistake(
    "epsilon", f"{FIRST}.input_layernorm", "https://github.com/meta-pytorch/torchtune/issues/290"
)
def rms_norm_epsilon(port):
    """The norms default to an epsilon of 1e-6, where the checkpoint has 1e-5."""
    for norm in layers(port, nn.RMSNorm):
        norm.eps = 1e-6


@mistake("rotation", f"{FIRST}.self_attn", "https://github.com/kvark/meganeura/pull/38")
def interleaved_rotation(port):
    """The rotary embedding pairs neighbours, and not a head's two halves."""
    for rope in layers(port, nn.RoPE):
        rope.traditional = True


# The port makes no tables to compare with those of `model.rotary_emb`, here or in the next one.
@mistake("rotation", f"{FIRST}.self_attn", "https://github.com/lyogavin/airllm/issues/368")
def default_rotary_base(port):
    """The rotary base isn't read from the configuration, and stays at 10,000."""
    for rope in layers(port, nn.RoPE):
        rope.base = 10_000


@mistake("rotation", f"{FIRST}.self_attn", "https://github.com/ml-explore/mlx-lm/issues/1545")
def doubled_positions(port):
    """A wrong default doubles each position before the rotation."""
    for rope in layers(port, nn.RoPE):
        rope.scale = 2.0


@mistake("attention", f"{FIRST}.self_attn", "https://github.com/ekzhang/jax-js/pull/180")
def tiled_heads(port):
    """The heads of keys and values are tiled, where each should be repeated in place."""

    def call(self, x, mask=None, cache=None):
        split = (*x.shape[:2], -1, self.head_dim)
        q, k, v = (
            f(x).reshape(split).swapaxes(1, 2) for f in (self.q_proj, self.k_proj, self.v_proj)
        )
        k, v = (mx.tile(y, (1, self.n_heads // self.n_kv_heads, 1, 1)) for y in (self.rope(k), v))
        out = mx.fast.scaled_dot_product_attention(self.rope(q), k, v, scale=self.scale, mask=mask)
        return self.o_proj(out.swapaxes(1, 2).reshape(x.shape))

    rewrite(port, llama.Attention, __call__=call)


@mistake("attention", f"{FIRST}.self_attn", "https://github.com/lablup/mlxcel/pull/998")
def no_causal_mask(port):
    """The attention applies no mask, so a token sees those after it."""

    def call(self, x, mask=None, cache=None, sound=llama.Attention.__call__):
        return sound(self, x, None, cache)

    rewrite(port, llama.Attention, __call__=call)


@mistake("wiring", f"{FIRST}.mlp", "https://github.com/Nijikadesu/breakdown-minimind/issues/3")
def silu_of_product(port):
    """A misplaced bracket applies SiLU to the product, and not to the gate."""

    def call(self, x):
        return self.down_proj(nn.silu(self.gate_proj(x) * self.up_proj(x)))

    rewrite(port, llama.MLP, __call__=call)


@mistake("wiring", FIRST, "https://github.com/shivanandmn/Knowledge-Tracing-SAINT/issues/6")
def normalized_residual(port):
    """A block's shortcuts start after its norms, and not before."""

    def call(self, x, mask=None, cache=None):
        x = self.input_layernorm(x)
        x = self.post_attention_layernorm(x + self.self_attn(x, mask, cache))
        return x + self.mlp(x)

    rewrite(port, llama.TransformerBlock, __call__=call)


@mistake("norm", "model.norm", "https://github.com/vllm-project/speculators/pull/313")
def no_last_norm(port):
    """The head gets the last block's output without the final norm."""
    port.model.norm = nn.Identity()
