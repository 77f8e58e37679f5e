"""torch.nn's own layers, bare and inside PyTorch's wrappers."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.ao import quantization
from torch.nn.utils import parametrizations, prune
from torch.utils.checkpoint import checkpoint

from tools.sweep.case import Builders, Case, real_places

MASKS = {
    nn.TransformerEncoder: ["src_key_padding_mask"],
    nn.Transformer: ["src_key_padding_mask", "memory_key_padding_mask"],
    nn.MultiheadAttention: ["key_padding_mask"],
}


def mlp() -> Any:
    return nn.Sequential(
        nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 2)
    )


def convolutions() -> Any:
    return nn.Sequential(
        nn.Conv2d(3, 4, 3),
        nn.GroupNorm(2, 4),
        nn.PReLU(),
        nn.Dropout2d(),
        nn.ConvTranspose2d(4, 4, 2),
        nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
    )


def encoder() -> Any:
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)


def on_first_layer(wrap: Callable[[Any], object]) -> Any:
    model = mlp()
    wrap(model[0])
    return model


class Checkpointed(nn.Module):
    def __init__(self, reentrant: bool) -> None:
        super().__init__()
        self.stem, self.body, self.reentrant = nn.Linear(8, 8), mlp(), reentrant

    def forward(self, x: Any) -> Any:
        return checkpoint(self.body, self.stem(x), use_reentrant=self.reentrant)


def compiled(make: Callable[[], Any], *shape: int) -> Any:
    """It has trained, so its backward is compiled too."""
    model = torch.compile(make(), backend="aot_eager")
    model(torch.randn(shape)).sum().backward()
    return model


def for_quantization() -> Any:
    model = nn.Sequential(quantization.QuantStub(), nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2))
    model.qconfig = quantization.get_default_qat_qconfig()
    return quantization.prepare_qat(model)


def case(make: Callable[[], Any], *shapes: tuple[int, ...], dtype: Any = torch.float32) -> Case:
    inputs = tuple(torch.randn(shape, dtype=dtype) for shape in shapes)
    model = make()
    model = getattr(model, "_orig_mod", model)
    if type(model) not in MASKS:
        return Case(make, inputs)
    keys = shapes[isinstance(model, nn.MultiheadAttention)]
    sizes = keys[:2] if getattr(model, "batch_first", True) else keys[1::-1]
    named = dict(zip(inspect.signature(model.forward).parameters, inputs, strict=False))
    padding = torch.from_numpy(~real_places(*sizes))
    return Case(make, named | dict.fromkeys(MASKS[type(model)], padding))


def in_dtype(make: Callable[[], Any], shape: tuple[int, ...], dtype: Any) -> Case:
    return case(lambda: make().to(dtype), shape, dtype=dtype)


def jagged() -> Case:
    rows = torch.nested.nested_tensor([torch.randn(3, 8), torch.randn(5, 8)], layout=torch.jagged)
    return Case(lambda: nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU()), (rows,))


def builders() -> Builders:
    rows, steps, images = (4, 8), (3, 5, 8), (2, 3, 8, 8)
    keys = (5, 3, 8)  # With the batch second.
    bodies = {
        "mlp": (mlp, rows),
        "convolutions": (convolutions, images),
        "encoder": (encoder, steps),
    }
    wrappers = {
        "weight_norm": parametrizations.weight_norm,
        "spectral_norm": parametrizations.spectral_norm,
        "orthogonal": parametrizations.orthogonal,
        "weight_norm-hook": nn.utils.weight_norm,
        "spectral_norm-hook": nn.utils.spectral_norm,
        "prune": partial(prune.l1_unstructured, name="weight", amount=0.5),
    }
    plain = {
        **bodies,
        **{name: (partial(on_first_layer, wrap), rows) for name, wrap in wrappers.items()},
        **{f"compile-{n}": (partial(compiled, make, *s), s) for n, (make, s) in bodies.items()},
        "checkpoint": (partial(Checkpointed, False), rows),
        "checkpoint-reentrant": (partial(Checkpointed, True), rows),
        "quantization-aware": (for_quantization, rows),
        "averaged": (lambda: torch.optim.swa_utils.AveragedModel(mlp()), rows),
        "data-parallel": (lambda: nn.DataParallel(mlp()), rows),
        "fx": (lambda: torch.fx.symbolic_trace(mlp()), rows),
        "lstm": (partial(nn.LSTM, 8, 4, 2, dropout=0.5, bidirectional=True), steps),
        "gru": (partial(nn.GRU, 8, 4, batch_first=True), steps),
        "rnn-cell": (partial(nn.RNNCell, 8, 4), rows),
        "bilinear": (partial(nn.Bilinear, 8, 8, 2), rows, rows),
        "attention": (partial(nn.MultiheadAttention, 8, 2, 0.5), (4, 3, 8), keys, keys),
        "transformer": (partial(nn.Transformer, 8, 2, 1, 1, 16), keys, (4, 3, 8)),
    }
    return {
        **{name: partial(case, *recipe) for name, recipe in plain.items()},
        **{
            f"{dtype}-{name}": partial(in_dtype, *body, getattr(torch, dtype))
            for dtype in ("bfloat16", "float64")
            for name, body in bodies.items()
        },
        "complex": partial(in_dtype, partial(nn.Linear, 8, 2), rows, torch.complex64),
        "jagged": jagged,
        "embedding-bag": lambda: Case(
            partial(nn.EmbeddingBag, 9, 4, sparse=True), (torch.randint(9, (3, 5)),)
        ),
    }
