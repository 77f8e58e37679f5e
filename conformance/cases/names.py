"""Names for children, parameters and buffers."""

from collections.abc import Sequence
from dataclasses import dataclass

from hypothesis import strategies as st

from conformance.protocol.blueprint import POSITIONAL, Blueprint


@dataclass(frozen=True)
class Vocabulary:
    children: Sequence[str]
    parameters: Sequence[str]
    buffers: Sequence[str]


# None is an English word or an attribute of a framework. Some are prefixes of others.
PLAIN = Vocabulary(
    ("enc", "dec", "enc2", "Top", "x_10", "x_2", "mid", "aux", "en"), ("w", "v", "w2"), ("tally",)
)
# One for each habit that libraries have about names, so that a quirk spoils only its own cases.
REAL = (
    Vocabulary(  # what wrappers add, and loaders strip
        ("module", "model", "base_model", "backbone"),
        ("weight", "bias"),
        ("running_mean", "running_var", "num_batches_tracked"),
    ),
    Vocabulary(("_orig_mod", "_encoder", "decoder_"), ("_scale", "scale_"), ("_cache",)),
    Vocabulary(  # what loaders rename, or let be missing
        ("embeddings", "LayerNorm", "lm_head"),
        ("gamma", "beta", "kernel", "lora_A", "weight_g"),
        ("position_ids", "inv_freq", "masked_bias"),
    ),
    Vocabulary(("10", "2", "02"), ("1", "0"), ("7",)),
    Vocabulary(("head", "Head", "HEAD"), ("W", "w"), ("mu", "Mu")),
    Vocabulary(("layer1", "layer", "layer10", "weight"), ("bias", "layer_"), ("layer1_",)),
)


def has_plain_names(tree: Blueprint) -> bool:
    special = {name for each in REAL for name in (*each.children, *each.parameters, *each.buffers)}
    named = [node for node in tree.nodes if node.kind not in POSITIONAL]
    used = {name for node in named for name, _ in node.children} | {n for _, n in tree.tensors()}
    return used.isdisjoint(special - {"w", "beta"})


def words(letters: str, longest: int) -> st.SearchStrategy[str]:
    """Not st.text, which writes a cache of Unicode data into the user's folder."""
    return st.lists(st.sampled_from(letters), max_size=longest).map("".join)
