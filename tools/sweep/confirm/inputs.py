"""The confirmations that run a model, of any framework, on other inputs.

They take the batch to lie along axis 0, and time along axis 1.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tools.sweep.case import Case
from tools.sweep.confirm.compare import apart, differ, new, raises
from tools.sweep.native import is_float


def named(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | tuple | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named(each, str(key))
    elif getattr(value, "ndim", 0):
        yield name, value


def edited(case: Case, edit: Callable[[str, Any], Any], *sizes: int | None) -> Case:
    """With each input edited whose shape starts with these sizes. None is any size."""

    def visit(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: visit(key, each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return type(value)(visit(str(key), each) for key, each in enumerate(value))
        shape = getattr(value, "shape", ())[: len(sizes)]
        fits = len(shape) == len(sizes) and all(
            size in (None, real) for size, real in zip(sizes, shape, strict=True)
        )
        return edit(name, copy.deepcopy(value)) if fits else value

    return replace(case, example=visit("", case.example))


def taken(case: Case, index: Any, *sizes: int | None) -> Case:
    """Indexed along the axis of the last size."""
    return edited(case, lambda _, x: x[(slice(None),) * (len(sizes) - 1) + (index,)], *sizes)


def refilled(case: Case, places: Any, *sizes: int) -> Case:
    """With other data or other ids at these places. Masks and positions stay."""

    def refill(name: str, x: Any) -> Any:
        if not any(word in name for word in ("mask", "position", "segment")):
            x[places] = 0.5 - x[places] if is_float(x) else x[places] // 2 + (x[places] < 2) * 2
        return x

    return edited(case, refill, *sizes)


def lead(case: Case) -> Any:
    """The input along which the model is causal."""
    inputs = dict(named(case.example))
    names = ("decoder_input_ids", "decoder_token_ids", "input_ids", "token_ids")
    return next((inputs[name] for name in names if name in inputs), next(iter(inputs.values())))


def is_noisy(native: Any, case: Case, model: Any) -> bool:
    """Noise differs with the input's shape, so it would confirm anything."""
    return differ(native.run(case, model), native.run(case, model, key=1))


def padding(native: Any, case: Case) -> bool:
    model = new(native, case)
    # Without a mask, Keras's `mask_zero` takes the id 0 for padding.
    masks = ((name, x) for name, x in named(case.example) if name.endswith("mask"))
    name, mask = next(masks, ("", lead(case)))
    real = (np.asarray(mask) != 0) ^ name.endswith("key_padding_mask")
    rows, length = real.shape
    count = int(real[-1].sum())
    alone = taken(taken(case, slice(count), rows, length), slice(-1, None), rows)
    flipped = taken(case, list(reversed(range(length))), rows, length)
    for given, kept in ((case, real), (flipped, real[:, ::-1])) if name else ():
        other = refilled(given, ~kept, rows, length)
        pairs = list(zip(native.run(given, model), native.run(other, model), strict=True))
        # Where a model subsamples, the real frames are as many as the row gives alone.
        if given is case and any(a.ndim == 3 and a.shape[1] < length for a, _ in pairs):
            short = [] if raises(native.run, alone, model) else native.run(alone, model)
            if apart(
                (a[-1, :n], b[-1, :n])
                for i, (a, b) in enumerate(pairs)
                if a.ndim == 3 and a.shape[1] < length
                for n in [short[i].shape[1] if short and short[i].shape != a[-1:].shape else 1]
            ):
                return True
        # With padding on the left, what is pooled may rightly come from a padded place.
        if apart(
            (a[kept], b[kept]) if a.shape[:2] == real.shape else (a, b)
            for a, b in pairs
            if a.shape[:2] == real.shape or (given is case and a.ndim == 2)
        ):
            return True
        if not case.options.get("causal") and not is_decoder(model):
            break
    pairs = zip(native.run(case, model), native.run(alone, model), strict=True)
    return not is_noisy(native, case, model) and apart(
        (a[-1:], b) if a.shape[1:] == b.shape[1:] else (a[-1:, :n], b[:, :n])
        for a, b in pairs
        if a.ndim > 1 and len(a) == rows and a.shape[2:] == b.shape[2:]
        for n in [min(count, b.shape[1])]
    )


def is_decoder(model: Any) -> bool:
    layers = model.modules() if hasattr(model, "named_buffers") else ()
    config = getattr(model, "config", None)
    return any(getattr(each, "is_causal", False) for each in layers) or any(
        hasattr(config, name) and getattr(config, name) for name in ("is_decoder", "use_cache")
    )


def causal(native: Any, case: Case) -> bool:
    model, (rows, length) = new(native, case), lead(case).shape[:2]
    before = native.run(case, model)
    for start in range(1, length):
        after = native.run(refilled(case, np.s_[:, start:], rows, length), model)
        pairs = zip(before, after, strict=True)
        if apart((a[:, :start], b[:, :start]) for a, b in pairs if a.shape[:2] == (rows, length)):
            return True
    return False


def cache(native: Any, case: Case) -> bool:
    rows, length = lead(case).shape[:2]
    if isinstance(case.example, dict) and "decoder_input_ids" not in case.example:
        unmasked = {name: x for name, x in case.example.items() if name != "attention_mask"}
        case = replace(case, example=unmasked)
    model = new(native, case)
    whole, mask = native.run(case, model)[0], dict(named(case.example)).get("mask")
    real = np.s_[:] if mask is None else mask != 0
    for stride in (1, 3):
        for prefill in (length // 2, 2):
            cuts = pairwise([0, *range(prefill, length, stride), length])
            pieces = [taken(case, slice(*cut), rows, length).example for cut in cuts]
            parts = np.concatenate(list(native.stepped(case, model, pieces)), 1)
            if apart([(whole[real], parts[real])]):
                return not is_noisy(native, case, model)
    return False


def others(case: Case) -> Iterator[Case]:
    first = next(named(case.example))[1]
    shape = tuple(first.shape)
    yield refilled(case, np.s_[:], shape[0])
    # One axis at a time, and then both sides of an image.
    for axes in ([0], [1], [2], [1, 2], [2, 3]):
        for factor in (0.5, 2, 50, 400) if max(axes) < len(shape) else ():
            if np.prod(shape) * factor ** len(axes) < 200_000 and (axes != [0] or factor < 50):
                other = case
                for axis in axes:
                    index = [i % shape[axis] for i in range(int(shape[axis] * factor) or 1)]
                    other = taken(other, index, *[None] * axis, shape[axis])
                yield other


def no_trace(native: Any, case: Case) -> bool:
    def after(other: Case | None, training: bool) -> list[Any] | None:
        model = new(native, case)
        if other and raises(native.run, other, model):
            return None
        try:
            return native.run(case, model, training)
        except Exception:
            return []

    for training, earlier in ((False, others(case)), (True, [case])):
        expected = after(None, training)
        if expected and not differ(expected, after(None, training)):
            results = (after(other, training) for other in earlier)
            if any(each is not None and differ(expected, each) for each in results):
                return True
    return False


def independent(native: Any, case: Case) -> bool:
    model, rows = new(native, case), len(next(named(case.example))[1])
    pairs = zip(native.run(case, model), native.run(refilled(case, -1, rows), model), strict=True)
    return case.is_batch and apart((a[:-1], b[:-1]) for a, b in pairs if a.shape[:1] == (rows,))


def modes(native: Any, case: Case) -> bool:
    return any(raises(native.run, case, new(native, case), mode) for mode in (True, False))


def batch_of_one(native: Any, case: Case) -> bool:
    """Three copies of the sample must work, or the first axis may be no batch."""
    model, rows = new(native, case), len(next(named(case.example))[1])
    whole, three = native.run(case, model), native.run(taken(case, [0] * 3, rows), model)
    batched = [
        i for i, x in enumerate(three) if x.shape[:1] == (3,) and whole[i].shape[:1] == (rows,)
    ]
    one = taken(case, [0], rows)
    if not case.is_batch or not batched:
        return False
    if raises(native.run, one, model):
        return all(whole[i].shape[1:] == three[i].shape[1:] for i in batched)
    alone = native.run(one, model)
    if any(alone[i].shape != three[i][:1].shape for i in batched):
        return True
    if apart((three[i][:1], alone[i]) for i in batched):
        return not apart((whole[i][:1], three[i][:1]) for i in batched)
    return not raises(native.run, case, model, True) and raises(native.run, one, model, True)


BY_DUTY = {
    "author.padding": padding,
    "author.causal": causal,
    "author.cache": cache,
    "author.no-trace": no_trace,
    "author.batch-of-one": batch_of_one,
    "author.independent": independent,
    "author.modes": modes,
}
