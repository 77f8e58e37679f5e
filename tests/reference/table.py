"""Every operation and layer, described once, for the tests of gradients and of PyTorch parity."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Op:
    """`ours(F, *inputs)` is also run on PyTorch's F and tensors, unless `theirs` spells it anew."""

    name: str
    shapes: list
    ours: Callable
    theirs: Callable | None = None
    positive: bool = False

    def inputs(self):
        return [spread(shape, seed, self.positive) for seed, shape in enumerate(self.shapes)]


@dataclass
class Built:
    """A layer that both libraries make from the same name and arguments."""

    name: str
    args: tuple
    shape: tuple
    options: dict = field(default_factory=dict)
    takes_indices: bool = False

    def make(self, library):
        return getattr(library, self.name)(*self.args, **self.options)

    def input(self):
        if self.takes_indices:
            return np.random.default_rng(0).integers(self.args[0], size=self.shape)
        return spread(self.shape, 0)

    def __str__(self):
        return f"{self.name}{self.args}{self.options or ''}{self.shape}".replace(" ", "")


def spread(shape, seed, positive=False):
    """Shuffled values that lie apart, and away from 0, so that a small step crosses no kink."""
    size = int(np.prod(shape))
    values = np.linspace(0.4, 2, size) + 0.01 * seed
    if not positive:
        values[1::2] *= -1
    return np.random.default_rng(seed).permutation(values).reshape(shape).astype(np.float32)


def tensor(like, array):
    """A constant in the form that PyTorch wants, made without importing it."""
    kinds = {"b": like.bool, "i": like.long, "f": like.float}
    return kinds[array.dtype.kind]().new_tensor(array)


MASK = np.array([[True, False, True], [False, False, True]])
BLIND = np.array([[True, False, True], [False, False, False]])
CLASSES = np.array([2, 0, -100, 2])
PIXELS = np.array([[[0, 2], [1, -100]], [[2, 2], [0, 1]]])
QKV = [(2, 2, 4), (2, 3, 4), (2, 3, 5)]


def attention(name, mask=None, **options):
    return Op(
        f"attention-{name}",
        QKV,
        lambda F, *qkv: F.scaled_dot_product_attention(*qkv, mask, **options),
        lambda F, *qkv: F.scaled_dot_product_attention(
            *qkv, None if mask is None else tensor(qkv[0], mask), **options
        ),
    )


def classification(shape, target, **options):
    return Op(
        f"cross_entropy-{shape}-{options}",
        [shape],
        lambda F, x: F.cross_entropy(x, target, **options),
        lambda F, x: F.cross_entropy(x, tensor(x, target), **options),
    )


def function(name, shapes, *args, **options):
    return Op(
        f"{name}-{shapes}-{args}-{options}",
        shapes,
        lambda F, *inputs: getattr(F, name)(*inputs, *args, **options),
    )


OPS = [
    Op("add", [(2, 1, 3), (4, 1)], lambda F, a, b: a + b),
    Op("subtract", [(3,), (2, 3)], lambda F, a, b: a - b),
    Op("multiply", [(), (2, 3)], lambda F, a, b: a * b),
    Op("divide", [(2, 1), (1, 3)], lambda F, a, b: a / b),
    Op("power", [(2, 3), (3,)], lambda F, a, b: a**b, positive=True),
    Op("numbers", [(3,)], lambda F, a: (1 + a) * 2 - (3 - a) / 4 + 2 / a + 2**a + 3 * a**2),
    Op("scalars", [(), ()], lambda F, a, b: (a * b / (a + b)).exp().sum()),
    Op("negate", [(3,)], lambda F, a: -a),
    Op("abs", [(4,)], lambda F, a: abs(a)),
    Op("exp", [(3,)], lambda F, a: a.exp()),
    Op("log", [(3,)], lambda F, a: a.log(), positive=True),
    Op("sqrt", [(3,)], lambda F, a: a.sqrt(), positive=True),
    *[
        Op(f"matmul-{left}-{right}", [left, right], lambda F, a, b: a @ b)
        for left, right in [
            ((2, 3), (3, 4)),
            ((3,), (3,)),
            ((3,), (2, 3, 4)),
            ((2, 4, 3), (3,)),
            ((2, 1, 2, 3), (3, 3, 2)),
            ((2, 2, 3), (3, 4)),
            ((2, 3), (2, 2, 3, 4)),
            ((2, 3, 2, 4), (2, 1, 4, 2)),
        ]
    ],
    Op("sum", [(2, 3)], lambda F, a: a.sum()),
    Op("sum-axes", [(2, 3, 4)], lambda F, a: a.sum((0, -1))),
    Op("sum-kept", [(2, 3)], lambda F, a: a.sum(1, True)),
    Op("sum-empty", [(2, 0)], lambda F, a: a.sum(1)),
    Op("mean", [(2, 3)], lambda F, a: a.mean()),
    Op("mean-axis", [(2, 3, 4)], lambda F, a: a.mean(-2)),
    Op("max", [(2, 3)], lambda F, a: a.max()),
    Op("max-axis", [(2, 3)], lambda F, a: a.max(1), lambda F, a: a.amax(1)),
    Op("min-kept", [(2, 3)], lambda F, a: a.min(0, True), lambda F, a: a.amin(0, True)),
    Op("reshape", [(2, 6)], lambda F, a: a.reshape(3, -1).reshape((4, 3))),
    Op("T", [(2, 3)], lambda F, a: a.T),
    Op(
        "transpose",
        [(2, 3, 4)],
        lambda F, a: a.transpose(1, -1, 0),
        lambda F, a: a.permute(1, 2, 0),
    ),
    Op(
        "transpose-tuple",
        [(2, 3, 4)],
        lambda F, a: a.transpose((2, 0, 1)),
        lambda F, a: a.permute(2, 0, 1),
    ),
    Op("swapaxes", [(2, 3, 4)], lambda F, a: a.swapaxes(0, -1)),
    Op("slice", [(3, 4, 2)], lambda F, a: a[1:, None, ::2, ..., 0]),
    Op("rows", [(3, 2)], lambda F, a: a + a[0] * a[1] + sum(row * row for row in a) + a),
    Op("element", [(3,)], lambda F, a: a[1]),
    Op("gather", [(3, 4)], lambda F, a: a[[0, 2, 0], [1, 3, 1]]),
    Op("select", [(2, 3)], lambda F, a: a[a > 0]),
    Op(
        "concatenate",
        [(2, 1), (2, 3)],
        lambda F, a, b: F.concatenate([a, b, a], -1),
        lambda F, a, b: F.torch.cat([a, b, a], -1),
    ),
    Op(
        "stack",
        [(2, 3), (2, 3)],
        lambda F, a, b: F.stack([a, b], -2),
        lambda F, a, b: F.torch.stack([a, b], -2),
    ),
    Op(
        "where",
        [(2, 1), (3,)],
        lambda F, a, b: F.where(MASK, a, b),
        lambda F, a, b: a.where(tensor(a, MASK), b),
    ),
    *[function(name, [(2, 3)]) for name in ("relu", "gelu", "silu", "tanh", "sigmoid")],
    function("gelu", [(2, 3)], approximate="tanh"),
    function("softmax", [(2, 3)], 0),
    function("log_softmax", [(2, 3)], -1),
    function("dropout", [(2, 3)], 0.5, False),
    function("linear", [(2, 2, 3), (4, 3), (4,)]),
    function("layer_norm", [(2, 3, 4)], (3, 4)),
    function("conv2d", [(2, 2, 4, 5), (3, 2, 2, 3), (3,)], 1, 1),
    function("max_pool2d", [(1, 2, 4, 4)], 2),
    function("avg_pool2d", [(1, 2, 4, 4)], 2),
    function("adaptive_avg_pool2d", [(1, 2, 4, 4)], 3),
    Op(
        "embedding",
        [(3, 2)],
        lambda F, w: F.embedding([2, 0, 2], w),
        lambda F, w: F.embedding(tensor(w, np.array([2, 0, 2])), w),
    ),
    attention("plain"),
    attention("causal", is_causal=True, scale=0.3),
    attention("masked", MASK),
    attention("blind", BLIND),
    attention("added", np.where(MASK, 0.5, -np.inf)),
    function("scaled_dot_product_attention", [*QKV, (2, 3)]),
    *[
        case
        for reduction in ("mean", "sum", "none")
        for case in (
            function("mse_loss", [(2, 3), (2, 3)], reduction=reduction),
            function("binary_cross_entropy_with_logits", [(2, 3), (2, 3)], reduction=reduction),
            classification((4, 3), CLASSES, reduction=reduction),
            classification((2, 3, 2, 2), PIXELS, reduction=reduction),
        )
    ],
    classification((3,), np.array(1)),
    classification((2, 3), np.array([0, 2]), ignore_index=0),
]

IMAGES = (2, 4, 5, 6)

LAYERS = [
    Built("Linear", (3, 4), (2, 3)),
    Built("Linear", (3, 4, False), (3,)),
    Built("Linear", (3, 4), (0, 3)),
    Built("Embedding", (5, 3), (2, 6), takes_indices=True),
    Built("Conv2d", (4, 3, 3), IMAGES),
    Built("Conv2d", (4, 2, 1, 2), IMAGES, {"bias": False}),
    Built("Conv2d", (4, 6, (3, 2), (2, 1), (1, 2), (1, 2), 2), IMAGES),
    Built("Conv2d", (4, 4, 3), IMAGES, {"groups": 4, "padding": "valid"}),
    Built("Conv2d", (4, 2, (2, 3)), IMAGES, {"padding": "same"}),
    Built("MaxPool2d", (2,), IMAGES),
    Built("MaxPool2d", (3, 2, 1), IMAGES),
    Built("MaxPool2d", ((2, 3), 1, 0, 2), IMAGES),
    Built("AvgPool2d", (2,), IMAGES),
    Built("AvgPool2d", (3, 2, 1), IMAGES),
    Built("AvgPool2d", (3, 2, 1), IMAGES, {"count_include_pad": False}),
    Built("AdaptiveAvgPool2d", (1,), IMAGES),
    Built("AdaptiveAvgPool2d", ((3, None),), IMAGES),
    Built("AdaptiveAvgPool2d", ((7, 4),), IMAGES),
    Built("BatchNorm1d", (3,), (5, 3)),
    Built("BatchNorm1d", (3, 0.1, None, False), (2, 3, 4)),
    Built("BatchNorm1d", (3,), (5, 3), {"track_running_stats": False}),
    Built("BatchNorm2d", (4,), IMAGES, {"momentum": 0.3}),
    Built("LayerNorm", (4,), (2, 3, 4)),
    Built("LayerNorm", ((3, 4),), (2, 3, 4), {"bias": False}),
    Built("LayerNorm", ([4],), (4,), {"elementwise_affine": False}),
    Built("RMSNorm", (4,), (2, 3, 4)),
    Built("RMSNorm", ((3, 4), 0.1), (2, 3, 4)),
    Built("Dropout", (0,), (2, 3)),
    Built("Dropout", (1,), (2, 3)),
    Built("Flatten", (), IMAGES),
    Built("Flatten", (0, -2), IMAGES),
    *[Built(name, (), (2, 3)) for name in ("Identity", "ReLU", "GELU", "Tanh", "Sigmoid")],
    Built("GELU", ("tanh",), (2, 3)),
    Built("Softmax", (1,), (2, 3)),
    Built("LogSoftmax", (0,), (2, 3)),
]

# Their gradients are not the derivative, or the derivative is too costly to take by differences.
PARITY_ONLY = [
    Built("Embedding", (5, 3, -1), (4, 6), takes_indices=True),
    Built("Conv2d", (2, 4, 3, 1, 1, 1, 2), (5, 2, 30, 30)),
    Built("MaxPool2d", (3, 2, 1), (3, 8, 130, 130)),
]
