"""Sound and broken models, built on the reference."""

from types import SimpleNamespace

import numpy as np

import reference as nn

X = np.random.default_rng(0).standard_normal((5, 4)).astype(np.float32)
IDS = np.array([[1, 2, 3], [0, 6, 2]])


def layer(forward, **attributes):
    """A Layer with these attributes."""
    model = type("Model", (nn.Layer,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(model, name, value)
    return model


def variant(base, **methods):
    return type(base.__name__, (base,), methods)()


class Scale(nn.Module):
    """A leaf written out by hand."""

    def __init__(self):
        self.weight = np.linspace(1, 2, 4, dtype=np.float32)
        self.live = True

    def forward(self, tape, x):
        return x * (tape.var if self.live else tape.var_no_grad)(self.weight)

    def named_parameters(self):
        return [("weight", self.weight)]

    def set_parameter(self, name, value):
        if name != "weight" or np.shape(value) != self.weight.shape:
            raise nn.InvalidArgumentError(name)
        self.weight[...] = value

    def set_requires_grad(self, flag):
        self.live = flag

    def requires_grad(self):
        return self.live


class Pair(nn.Module):
    """A composite written out by hand."""

    def __init__(self):
        self.a, self.b = Scale(), nn.Linear(4, 2)
        self.live = True

    def parts(self):
        return [("a", self.a), ("b", self.b)]

    def children(self):
        return self.parts()

    def children_mut(self):
        return self.parts()

    def forward(self, tape, x):
        return self.b(self.a(x))

    def named_parameters(self):
        return [(f"{n}.{key}", p) for n, part in self.parts() for key, p in part.named_parameters()]

    def set_parameter(self, name, value):
        head, _, rest = name.partition(".")
        dict(self.parts())[head].set_parameter(rest, value)

    def set_requires_grad(self, flag):
        self.live = flag
        for _, part in self.parts():
            part.set_requires_grad(flag)

    def requires_grad(self):
        return self.live


def net():
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(), nn.Linear(6, 2))


def tied():
    model = layer(
        lambda self, tape, ids: self.head(self.embed(ids)),
        embed=nn.Embedding(7, 4),
        head=nn.Linear(4, 7),
    )
    model.head.weight = model.embed.weight
    return model


def shared():
    inner = nn.Linear(4, 4)
    return nn.Sequential(inner, nn.Tanh(), nn.Sequential(inner))


def back_reference(wrap):
    inner = layer(lambda self, tape, x: self.fc(x), fc=nn.Linear(4, 2))
    model = layer(lambda self, tape, x: self.inner(self.scale(x)), inner=inner, scale=Scale())
    inner.parent = wrap(model)
    return model


def partly_frozen():
    model = net()
    model.freeze()
    model[3].set_requires_grad(True)
    return model


def frozen_holder_of_a_tie():
    model = tied()
    model.head.freeze()
    return nn.Sequential(model, nn.Linear(7, 2))


def heads(self, tape, x):
    return {name: head(x) for name, head in self.heads.items()}


def two_heads():
    return {"cls": nn.Linear(8, 3), "reg": nn.Linear(8, 1)}


def two_inputs():
    return layer(lambda self, tape, a, b: (self.fc(a), [b * 2]), fc=nn.Linear(4, 2))


def with_closure():
    model = layer(lambda self, tape, x: self.apply(x), fc=nn.Linear(4, 2))
    model.apply = lambda x: model.fc(x)
    return model


def layer_drop(self, tape, x):
    return self.fc(x) if self.training() and np.random.rand() < 0.5 else x


def by_index(self, tape, ids):
    return tape.var(self.table)[ids[ids % 2 == 0]]


SOUND = {
    "hand-written leaf": lambda: (Scale(), X),
    "hand-written composite": lambda: (Pair(), X),
    "dropout and batch norm": lambda: (net(), X),
    "batch norm on one sample": lambda: (net(), X[:1]),
    "tied weights, integer input": lambda: (tied(), IDS),
    "indices as an array": lambda: (layer(by_index, table=nn.Parameter(np.ones((7, 2)))), IDS),
    "shared child": lambda: (shared(), X),
    "back-reference in a Ref": lambda: (back_reference(nn.Ref), X),
    "back-reference as a child": lambda: (back_reference(lambda parent: parent), X),
    "back-reference to outside": lambda: (back_reference(nn.Ref).inner, X),
    "partly frozen": lambda: (partly_frozen(), X),
    "frozen holder of a tie": lambda: (frozen_holder_of_a_tie(), IDS),
    "dict output": lambda: (layer(heads, heads=nn.ModuleDict(two_heads())), np.ones((2, 8))),
    "positional inputs": lambda: (two_inputs(), (X, X)),
    "keyword inputs": lambda: (two_inputs(), {"b": X, "a": X}),
    "one dict input": lambda: (layer(lambda s, t, d: s.fc(d["x"]), fc=Scale()), {"x": X}),
    "hooked": lambda: (nn.Sequential(nn.ForwardHooked(net(), lambda context: None)), X),
    "hooked root": lambda: (nn.ForwardHooked(Pair(), lambda context: None), X),
    "hooked dropout": lambda: (nn.Sequential(Scale(), nn.ForwardHooked(nn.Dropout(), id)), X),
    "custom function": lambda: (squaring(2), X),
    "dict of activations": lambda: (
        after(lambda s, t, x: s.all.a(x), all=SimpleNamespace(a=nn.Tanh())),
        X,
    ),
    "closure": lambda: (with_closure(), X),
    "a solver that stops elsewhere on one row": lambda: (
        after(lambda self, tape, x: x * (1 + 1e-4 * (len(x) == 1))),
        X,
    ),
    "layer drop": lambda: (layer(layer_drop, fc=nn.Linear(4, 4)), X),
}


def set_anything(self, name, value):
    if name != "weight":
        raise KeyError(name)
    self.weight = value


def set_then_check(self, name, value):
    set_anything(self, name, value)
    if value.shape != (4,):
        raise ValueError(name)


def ignore_unknown(self, name, value):
    if name == "weight":
        Scale.set_parameter(self, name, value)


def set_nothing(self, name, value):
    Scale().set_parameter(name, value)


def set_doubled(self, name, value):
    Scale.set_parameter(self, name, value * 2)


def renamed():
    return variant(
        Pair,
        named_parameters=lambda s: [
            (n.replace("a.", "z."), p) for n, p in Pair.named_parameters(s)
        ],
        set_parameter=lambda s, n, v: Pair.set_parameter(s, n.replace("z.", "a."), v),
    )


def swap_child(self, flag):
    self.a = Scale()
    Pair.set_requires_grad(self, flag)


def plain_dict():
    model = layer(heads, heads={})
    model.heads.update(cls=nn.Linear(4, 3), reg=nn.Linear(4, 1))
    return model


def unlisted_array():
    model = variant(Scale, forward=lambda s, tape, x: Scale.forward(s, tape, x) + tape.var(s.bias))
    model.bias = np.zeros(4, np.float32)
    return model


def holding(model, **attributes):
    vars(model).update(attributes)
    return model


def centred(self, tape, x):
    if self.training():
        self.mean = 0.9 * self.mean + 0.1 * x.value.mean()
    return self.fc(x) - self.mean


def cached(self, tape, x):
    if self.cache is None:
        self.cache = self.fc.weight.value.sum()
    return self.fc(x) + self.cache


def first(self, tape, x):
    return self.a(x)


class Square(nn.CustomFunction):
    def __init__(self, slope):
        self.slope = slope

    def name(self):
        return "square"

    def output_shape(self, shapes):
        return shapes[0]

    def forward(self, inputs):
        return inputs[0] ** 2

    def backward(self, inputs, out, upstream, mask):
        return [self.slope * inputs[0] * upstream]


def after(operation, **attributes):
    """A model whose layer `1` applies the operation."""
    return nn.Sequential(nn.Linear(4, 4), layer(operation, **attributes), nn.Linear(4, 2))


def squaring(slope):
    return after(lambda self, tape, x: tape.custom(Square(slope), [x]))


def squeezed(self, tape, x):
    return x.reshape([size for size in x.shape if size > 1])


def remembering(self, tape, x):
    self.scale = self.scale if self.training() else 2
    return x * self.scale


def counted_twice(self, tape, x):
    return x * 2 - tape.var_no_grad(np.array(x.value))


def with_nan():
    model = net()
    model.set_parameter("3.bias", np.array([0, np.nan], np.float32))
    return model


# Each model with the warnings that it must get, and no others.
WARNED = {
    "noise": (lambda: after(lambda s, t, x: x * np.random.rand()), {("evaluation", "1")}),
    "times zero": (lambda: after(lambda s, t, x: x * 0 + 1), {("finite", "0")}),
    "drifting norm": (partly_frozen, {("frozen", "1")}),
    "closure over self": (with_closure, {("copy", "apply")}),
}
DEFAULT = nn.Module
# Each model with the findings that it must get, and no others.
BROKEN = {
    "bare squeeze": (lambda: after(squeezed), {("batch-of-one", "1")}),
    "remembers an evaluation": (lambda: after(remembering, scale=1), {("no-trace", "1")}),
    "gradient counted twice": (lambda: after(counted_twice), {("slope", "0")}),
    "no setter": (
        lambda: variant(Scale, set_parameter=DEFAULT.set_parameter),
        {("paired", ""), ("round-trip", "")},
    ),
    "no mode getter": (lambda: variant(Scale, set_training=lambda s, f: None), {("paired", "")}),
    "mode is not stored": (
        lambda: variant(Scale, set_training=lambda s, f: None, training=lambda s: True),
        {("paired", "")},
    ),
    "no flag getter": (
        lambda: nn.Sequential(variant(Scale, requires_grad=DEFAULT.requires_grad)),
        {("paired", "0"), ("freezes", "0")},
    ),
    "no children_mut": (
        lambda: variant(Pair, children_mut=DEFAULT.children_mut),
        {("paired", ""), ("stable-children", "")},
    ),
    "setter stores nothing": (
        lambda: variant(Scale, set_parameter=set_nothing),
        {("paired", "weight")},
    ),
    "duplicate name": (
        lambda: variant(Scale, named_parameters=lambda s: [("weight", s.weight)] * 2),
        {("names", "weight")},
    ),
    "wrong prefix": (renamed, {("names", "a")}),
    "any shape": (
        lambda: nn.Sequential(variant(Scale, set_parameter=set_anything)),
        {("setter", "0.weight")},
    ),
    "checks too late": (
        lambda: variant(Scale, set_parameter=set_then_check),
        {("setter", "weight")},
    ),
    "any name": (
        lambda: nn.Sequential(variant(Scale, set_parameter=ignore_unknown)),
        {("setter", "0")},
    ),
    "children in another order": (
        lambda: variant(Pair, children_mut=lambda s: s.parts()[::-1]),
        {("stable-children", "")},
    ),
    "new children at each call": (
        lambda: variant(Pair, children=lambda s: [*s.parts(), ("c", nn.ReLU())]),
        {("stable-children", "")},
    ),
    "new child in a freeze": (
        lambda: variant(Pair, set_requires_grad=swap_child),
        {("stable-children", "")},
    ),
    "plain dict": (plain_dict, {("registered", "heads")}),
    "helper object": (
        lambda: layer(first, a=Scale(), parts=SimpleNamespace(fc=nn.Linear(4, 4))),
        {("registered", "parts")},
    ),
    "unlisted dropout": (lambda: holding(Pair(), drop=nn.Dropout()), {("registered", "drop")}),
    "unlisted Parameter": (
        lambda: holding(Scale(), bias=nn.Parameter(np.ones(4))),
        {("registered", "bias")},
    ),
    # The library itself refuses the gradients of this one, and of the copy on the tape.
    "unlisted array": (unlisted_array, {("registered", "bias"), ("reached", "")}),
    "child's parameters left out": (
        lambda: variant(Pair, named_parameters=lambda s: Pair.named_parameters(s)[:2]),
        {("registered", "b")},
    ),
    "dropout with no mode": (
        lambda: after(lambda s, t, x: x * (np.random.rand(*x.shape) < 0.5)),
        {("evaluation", "1")},
    ),
    "unused layer": (lambda: layer(first, a=Scale(), b=Scale()), {("reached", "b.weight")}),
    "detached": (
        lambda: layer(lambda s, t, x: s.b(s.a(x).detach()), a=Scale(), b=Scale()),
        {("reached", "a.weight")},
    ),
    "copy on the tape": (
        lambda: variant(Scale, forward=lambda s, tape, x: x * tape.var(s.weight.copy())),
        {("reached", "")},
    ),
    "flag ignored": (
        lambda: variant(Scale, forward=lambda s, tape, x: x * tape.var(s.weight)),
        {("freezes", "weight")},
    ),
    "no freeze": (
        lambda: variant(
            Scale, set_requires_grad=DEFAULT.set_requires_grad, requires_grad=DEFAULT.requires_grad
        ),
        {("freezes", "")},
    ),
    "children's flag": (
        lambda: variant(Pair, requires_grad=lambda s: s.a.requires_grad()),
        {("freezes", "")},
    ),
    "statistic outside the state": (
        lambda: layer(centred, fc=nn.Linear(4, 2), mean=0.0),
        {("round-trip", "")},
    ),
    "stale cache": (lambda: layer(cached, fc=nn.Linear(4, 2), cache=None), {("round-trip", "")}),
    "setter changes the value": (
        lambda: variant(Scale, set_parameter=set_doubled),
        {("round-trip", "weight")},
    ),
    "raises in evaluation": (
        lambda: after(lambda s, t, x: x * (1 / s.training())),
        {("modes", "1")},
    ),
    "NaN bias": (with_nan, {("finite", "3.bias")}),
    "sum over the batch": (lambda: after(lambda s, t, x: x + x.sum()), {("independent", "1")}),
    "flag on a layer": (
        lambda: after(lambda s, t, x: s.a(x), a=Scale(), trainable=False),
        {("frozen", "1")},
    ),
    "wrong function": (lambda: squaring(1), {("functions", "1")}),
    "value from an earlier tape": (
        lambda: after(lambda s, t, x: x + vars(s).setdefault("first", x) if s.training() else x),
        {("second-step", "1")},
    ),
}
