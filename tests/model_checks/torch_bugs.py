"""The bugs that people make in PyTorch, each one level down, and their sound twins."""

import threading
import weakref
from functools import reduce

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from tests.model_checks.torch_models import X, function, module, net


def inside(forward, methods=(), **attributes):
    """A model whose layer `mid` has this forward, a Linear `fc`, and these attributes."""
    mid = module(forward, methods, fc=nn.Linear(4, 4), **attributes)
    return module(
        lambda self, x: self.head(self.mid(self.stem(x))),
        stem=nn.Linear(4, 4),
        mid=mid,
        head=nn.Linear(4, 3),
    )


def after(operation, methods=(), **attributes):
    return inside(lambda self, x: operation(self, self.fc(x)), methods, **attributes)


def changed(model, change):
    change(model)
    return model


def with_buffer(model, value, persistent=True):
    model.mid.register_buffer("kept", value, persistent)
    return model


def attends(self, h):
    h = h.view(-1, 1, 2, 2)
    return F.scaled_dot_product_attention(h, h, h, dropout_p=0.1).flatten(1)


def quietens(self):
    self.noise = 0
    return nn.Module.eval(self)


def wakes(self, mode=True):
    self.noise = 1 if mode else self.noise
    return nn.Module.train(self, mode)


def averages(detach, always=False, use=True):
    def operation(self, h):
        if always or self.training:
            self.kept = 0.9 * self.kept + 0.1 * (h.detach() if detach else h).mean()
        return h - self.kept if use else h

    return with_buffer(after(operation), torch.zeros(()))


def zero_initialised(operation):
    return changed(after(operation), lambda model: nn.init.zeros_(model.head.weight))


def over_self(call):
    model = inside(lambda self, x: self.call(self.fc(x)), other=nn.Linear(4, 4))
    model.mid.call = call(model.mid)
    return model


def in_a_closure():
    hidden = nn.Linear(4, 4)
    return after(lambda self, h: self.call(h), call=lambda h: hidden(h))


def square(factor):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    return function(forward, lambda ctx, g: factor * g * ctx.saved_tensors[0])


def new_style_square(factor):
    return function(
        lambda x: x * x,
        lambda ctx, g: factor * g * ctx.saved_tensors[0],
        setup_context=staticmethod(lambda ctx, inputs, output: ctx.save_for_backward(*inputs)),
    )


def square_operator(name, factor):
    @torch.library.custom_op(f"author_tests::{name}", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        return x * x

    operator.register_autograd(
        lambda ctx, g: factor * g * ctx.saved_tensors[0],
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    return operator


RIGHT_OPERATOR, WRONG_OPERATOR = square_operator("right", 2), square_operator("wrong", 1)


def applying(apply):
    return after(lambda self, h: apply(h))


def masks(ctx, x, mask):
    ctx.mask = mask
    return x * mask


def stays_in_training(self, mode=True):
    nn.Module.train(self, mode)
    self.drop.train()
    return self


def sets_own_mode(self, mode=True):
    self.training = mode
    return self


def frozen_backbone(methods=()):
    return after(lambda self, h: h + self.net(h)[:, :1], methods, net=net().requires_grad_(False))


def keeps_backbone_in_eval(self, mode=True):
    nn.Module.train(self, mode)
    self.net.eval()
    return self


def trains_only(self, h):
    assert self.training
    return h


def fading(forward):
    """Until its norms have seen data, the input doesn't reach the output in evaluation mode."""
    blocks = [nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)) for _ in range(30)]
    return nn.Sequential(module(forward), *blocks)


def hoards(self, h):
    self.seen.append(h.mean())
    return h


def is_nan(model):
    model.mid.fc.weight.data[0, 0] = torch.nan


OUTSIDE = nn.Linear(4, 4)


def dropping(methods):
    return after(lambda self, h: self.drop(h), methods, drop=nn.Dropout())


def layer_scaled(operation):
    scale = nn.Parameter(torch.full((4,), 1e-6))
    return inside(lambda s, x: x + s.scale * operation(s.fc(x)), scale=scale)


def factors(first):
    down, up = nn.Parameter(torch.full((4, 2), first)), nn.Parameter(torch.zeros(2, 4))
    return after(lambda s, h: h + h @ s.down @ s.up, down=down, up=up)


def reads_a_hook():
    model = inside(lambda s, x: (s.fc(x), s.seen.pop())[1], seen=[])
    mid = model.mid
    mid.fc._forward_hooks[0] = lambda layer, inputs, output: mid.seen.append(output)
    return model


def tokens(operation):
    """A model whose output has a row for each of a sample's four tokens."""
    return module(lambda s, x: operation(s.fc(x[..., None])).flatten(0, 1), fc=nn.Linear(1, 5))


# Each model with the warnings that it must get, and no others.
WARNED = {
    "lambda over a buffer": (
        lambda: with_buffer(
            changed(
                over_self(lambda mid: lambda h: h * mid.kept), lambda m: delattr(m.mid, "other")
            ),
            torch.ones(4),
        ),
        {("copy", "mid.call")},
    ),
    "hook over self": (reads_a_hook, {("copy", "mid.fc._forward_hooks[0]")}),
    "layer skipped at random": (
        lambda: inside(lambda s, x: x if torch.rand(()) < 0.5 else x + s.fc(x)),
        {("evaluation", "mid")},
    ),
    "drifting backbone": (frozen_backbone, {("frozen", "mid.net")}),
    "lambda over self": (
        lambda: over_self(lambda mid: lambda h: mid.other(h)),
        {("copy", "mid.call")},
    ),
    "weak reference to self": (
        lambda: changed(
            after(lambda s, h: s.me().fc(h)), lambda m: setattr(m.mid, "me", weakref.ref(m.mid))
        ),
        {("copy", "mid")},
    ),
    "lock": (lambda: after(lambda s, h: h, lock=threading.Lock()), {("copy", "mid.lock")}),
}
QUIET = {
    "one factor at zero": lambda: factors(0.5),
    "constant that the forward tracks": lambda: with_buffer(
        after(lambda s, h: h + s.kept.requires_grad_(s.training)), torch.zeros(()), False
    ),
    "tuple that cannot be measured": lambda: after(
        lambda s, h: h * s.pair[0], pair=type("Pair", (tuple,), {"__len__": None})((2, []))
    ),
    "buffer that the forward resizes": lambda: with_buffer(
        after(lambda s, h: h + s.kept.clone().resize_(1) + s.kept.resize_(9).resize_(1)), X[0, :1]
    ),
    "layer scale": lambda: layer_scaled(torch.tanh),
    "rows of tokens": lambda: tokens(lambda h: h),
    "rows of tokens, time first": lambda: tokens(lambda h: h.transpose(0, 1)),
    "rows of tokens in windows": lambda: tokens(
        lambda h: h.unflatten(1, (2, 2)).transpose(0, 1).flatten(0, 1)
    ),
    "table with as many rows as the batch": lambda: module(
        lambda s, x: (s.fc(x).T, X), fc=nn.Linear(4, 5)
    ),
    "many gates in a row, all at zero": lambda: after(
        lambda s, h: reduce(lambda total, gate: h + gate * total, s.gates, h),
        gates=nn.ParameterList(torch.zeros(4) for _ in range(12)),
    ),
    "scores with no diagonal": lambda: module(
        lambda s, x: s.fc(x) @ x.T * (1 - torch.eye(len(x))), fc=nn.Linear(4, 4)
    ),
    "dropout that heeds the mode": lambda: after(lambda s, h: F.dropout(h, 0.5, s.training)),
    "eval override at the root": lambda: module(
        lambda s, x: s.fc(x) + s.noise * torch.rand(()),
        {"eval": quietens, "train": wakes},
        fc=nn.Linear(4, 2),
        noise=1,
    ),
    "detached statistic": lambda: averages(detach=True),
    "zero weight": lambda: zero_initialised(lambda s, h: h),
    "softmax at the end": lambda: nn.Sequential(nn.Linear(4, 3), nn.Softmax(1)),
    "masked logits": lambda: nn.Sequential(nn.Linear(4, 30), nn.Threshold(0, -torch.inf)),
    "straight-through": lambda: after(lambda s, h: h + (h.round() - h).detach()),
    "scores for pairs of samples": lambda: module(lambda s, x: s.fc(x) @ x.T, fc=nn.Linear(4, 4)),
    "batch axis last": lambda: module(lambda s, x: s.fc(x).T, fc=nn.Linear(4, 3)),
    "loss beside the output": lambda: module(
        lambda s, x: (s.fc(x), s.fc(x).mean()), fc=nn.Linear(4, 3)
    ),
    "backbone kept in evaluation": lambda: frozen_backbone({"train": keeps_backbone_in_eval}),
    "vmap": lambda: inside(lambda s, x: torch.vmap(s.fc)(x)),
    "bound method": lambda: over_self(lambda mid: mid.other.forward),
    "dict of activations": lambda: after(
        lambda s, h: s.acts["a"](h), acts={"a": nn.GELU(), "b": nn.Sequential(nn.ReLU())}
    ),
    "own mode over layers with none": lambda: after(lambda s, h: h, {"train": sets_own_mode}),
    "right function": lambda: applying(square(2).apply),
    "right new-style function": lambda: applying(new_style_square(2).apply),
    "right operator": lambda: applying(RIGHT_OPERATOR),
    "function with a constant": lambda: applying(
        lambda h: function(masks, lambda ctx, g: (g * ctx.mask, None)).apply(h, X[0])
    ),
}


def caches(self, h):
    """As LeViT's attention does, with biases that start at zero and go into a softmax."""
    if not self.training and self.cache is None:
        self.cache = self.bias.detach().clone()
    return (h + (self.bias if self.training else self.cache)).softmax(1)


def clears_cache(self, mode=True):
    self.cache = None
    return nn.Module.train(self, mode)


def behind_a_frozen_stem():
    def forward(self, x):
        return checkpoint(self.fc, x, use_reentrant=True) if self.training else self.fc(x)

    return changed(inside(forward), lambda model: model.stem.requires_grad_(False))


MID = {("reached", "mid")}
FOUND = {
    "detached in training": (
        lambda: inside(lambda s, x: x + (s.fc(x).detach() if s.training else s.fc(x))),
        MID,
    ),
    "checkpoint behind a frozen stem": (behind_a_frozen_stem, MID),
    "train stops at the layer": (lambda: dropping({"train": sets_own_mode}), {("paired", "mid")}),
    "cache that a switch clears": (
        lambda: after(caches, {"train": clears_cache}, cache=None, bias=nn.Parameter(X[0] * 0)),
        {("round-trip", "")},
    ),
    "cache behind a zero weight": (
        lambda: changed(
            FOUND["cache that a switch clears"][0](), lambda m: m.head.weight.data.zero_()
        ),
        {("round-trip", "")},
    ),
    "unlisted buffers": (
        lambda: after(lambda s, h: h, more=[with_buffer(module(None, mid=nn.ReLU()), X)]),
        {("registered", "mid.more")},
    ),
    "dropout behind a layer scale": (lambda: layer_scaled(F.dropout), {("evaluation", "mid")}),
    "softmax(0) behind a layer scale": (
        lambda: layer_scaled(lambda h: h.softmax(0)),
        {("independent", "mid")},
    ),
    "norm made in the forward": (
        lambda: after(lambda s, h: nn.LayerNorm(4)(h)),
        {("registered", "mid")},
    ),
    "both factors at zero": (lambda: factors(0.0), {("finite", "mid.down"), ("finite", "mid.up")}),
    "infinite running variance": (
        lambda: changed(
            after(lambda s, h: h + s.norm(h), norm=nn.BatchNorm1d(4, affine=False)),
            lambda m: m.mid.norm.running_var.fill_(torch.inf),
        ),
        {("finite", "mid.norm.running_var")},
    ),
    "second sample": (lambda: after(lambda s, h: h + h[1]), {("independent", "mid")}),
    "mixed rows of tokens": (lambda: tokens(lambda h: h.softmax(0)), {("independent", "")}),
    "positions along the batch": (
        lambda: after(lambda s, h: h + torch.arange(len(h))[:, None]),
        {("independent", "mid")},
    ),
    "misspelt flag": (lambda: after(lambda s, h: h, requiresGrad=0), {("frozen", "mid")}),
    "method of an unlisted layer": (
        lambda: after(lambda s, h: s.call(h), call=nn.Linear(4, 4).forward),
        {("registered", "mid.call")},
    ),
    "F.dropout": (lambda: after(lambda s, h: F.dropout(h, 0.5)), {("evaluation", "mid")}),
    "dropout behind a zero weight": (
        lambda: zero_initialised(lambda s, h: F.dropout(h, 0.5)),
        {("evaluation", "mid")},
    ),
    "attention's dropout": (lambda: after(attends), {("evaluation", "mid")}),
    "layer made in the forward": (
        lambda: after(lambda s, h: nn.Linear(4, 4)(h)),
        {("registered", "mid")},
    ),
    "eval override": (
        lambda: after(lambda s, h: h + s.noise, {"eval": quietens}, noise=1),
        {("evaluation", "mid")},
    ),
    "dropout behind new norms": (lambda: fading(lambda s, h: F.dropout(h)), {("evaluation", "0")}),
    "Monte Carlo dropout": (
        lambda: dropping({"train": stays_in_training}),
        {("evaluation", "mid.drop")},
    ),
    "statistic of the test data": (
        lambda: averages(detach=True, always=True, use=False),
        {("evaluation", "mid")},
    ),
    "raises in evaluation": (lambda: after(trains_only), {("modes", "mid")}),
    "NaN weight": (lambda: changed(after(lambda s, h: h), is_nan), {("finite", "mid.fc.weight")}),
    "logarithm": (lambda: after(lambda s, h: (-h.abs()).log()), {("finite", "mid")}),
    "where over sqrt": (
        lambda: after(lambda s, h: torch.where(h > 9, (h - 9).sqrt(), h)),
        {("finite", "mid")},
    ),
    "root beside a layer": (
        lambda: inside(lambda s, x: s.fc(x) + (x - x).sqrt()),
        {("finite", "mid")},
    ),
    "round": (lambda: after(lambda s, h: (h * 9).round()), {("finite", "mid")}),
    "view over the batch": (
        lambda: after(lambda s, h: h.view(4, -1).T),
        {("independent", "mid")},
    ),
    "softmax(0)": (lambda: after(lambda s, h: h.softmax(0)), {("independent", "mid")}),
    "running sum": (lambda: after(lambda s, h: h.cumsum(0)), {("independent", "mid")}),
    "batch statistics": (
        lambda: after(lambda s, h: s.norm(h), norm=nn.BatchNorm1d(4, track_running_stats=False)),
        {("independent", "mid.norm")},
    ),
    "buffer with a graph": (lambda: averages(detach=False), {("second-step", "mid.kept")}),
    "unread buffer with a graph": (
        lambda: averages(detach=False, use=False),
        {("second-step", "mid.kept")},
    ),
    "list of graphs": (lambda: after(hoards, seen=[]), {("second-step", "mid.seen[1]")}),
    "overwritten input": (
        lambda: nn.Sequential(nn.Identity(), nn.ReLU(inplace=True), nn.Linear(4, 2)),
        {("second-step", "1")},
    ),
    "flag on a layer": (lambda: after(lambda s, h: h, requires_grad=False), {("frozen", "mid")}),
    "layer in a closure": (in_a_closure, {("registered", "mid.call")}),
    "global layer": (lambda: after(lambda s, h: OUTSIDE(h)), {("registered", "mid")}),
    "layer of the class": (
        lambda: after(lambda s, h: s.shared(h), {"shared": nn.Linear(4, 4)}),
        {("registered", "mid")},
    ),
    "wrong function": (lambda: applying(square(1).apply), {("functions", "mid")}),
    "wrong new-style function": (
        lambda: applying(new_style_square(1).apply),
        {("functions", "mid")},
    ),
    "wrong operator": (lambda: applying(WRONG_OPERATOR), {("functions", "mid")}),
    "wrong function on a large input": (
        lambda: applying(lambda h: square(1).apply(h[..., None].expand(-1, -1, 99_999))[..., 0]),
        {("functions", "mid")},
    ),
}


def routes(self, x):
    out = torch.zeros_like(x)
    weights, choices = self.fc(x).softmax(1).max(1)
    for index in choices.unique().tolist():
        rows = choices == index
        out[rows] = self.experts[index](x[rows]) * weights[rows, None]
    return out


def experts(count):
    many = nn.ModuleList(nn.Linear(4, 4) for _ in range(count))
    return changed(
        inside(routes, experts=many), lambda m: setattr(m.mid, "fc", nn.Linear(4, count))
    )
