"""The example, read as sequences along an axis, some of which may be padded."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged, NotTried
from conformance.model_checks.harness.batches import batch_axis
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.values import shrunk
from conformance.protocol.tensor import Array

DECODER_INPUT = "decoder_input_ids"
_MARKS_PADDING = ("key_padding_mask", "src_key_padding_mask")
_COMPANIONS = ("attention_mask", "position_ids", "token_type_ids", "cache_position")
_OF_THE_TARGET = re.compile("^(decoder_|tgt|labels$)")
_LONGEST = 1024
_CACHE = re.compile("cache|past_key_values")
_NOTHING: Array = np.empty(0, np.float32)


class Mask(NamedTuple):
    """The input that says where the padding is."""

    name: str
    key: int
    marks_padding: bool
    """Whether nonzero stands for padding. If not, it stands for a real place, or is a length."""


def mask_names(subject: CheckedModel) -> tuple[str, ...]:
    """Outside Keras, `mask` and `padding_mask` may mark either real places or padding."""
    in_keras = ("mask", "padding_mask") * (subject.traits.name == "Keras")
    return "attention_mask", *_MARKS_PADDING, "lengths", *in_keras


def require_sequences(subject: CheckedModel) -> None:
    """For a check that would ask the caller about them. A row of numbers is taken for features."""
    least = 1 if subject.takes_one_sample else 2
    if not any(x.ndim >= least + (x.dtype.kind == "f") for x in subject.input_arrays.values()):
        raise NotApplicable("the example holds no sequences")


def mask_of(subject: CheckedModel) -> Mask | None:
    names = subject.input_names
    if (told := subject.options.mask) is not None:
        if (name := told.removeprefix("~")) not in names:
            known = ", ".join(map(repr, names)) or "none"
            raise NotJudged(f"mask={told!r} names no tensor of the example: it has {known}", True)
        return Mask(name, names[name], name != told)
    for name in filter(names.__contains__, mask_names(subject)):
        is_additive = bool((subject.input_arrays[names[name]] < 0).any())
        return Mask(name, names[name], name in _MARKS_PADDING or is_additive)
    if names and any(info.masks_zero for info in subject.copy().layers.values()):
        return Mask(*next(iter(names.items())), False)
    return None


class Sequences:
    """Other inputs are made of the example's own positions, and so are as valid as it is."""

    def __init__(self, subject: CheckedModel, main: int, axis: int, mask: Mask | None) -> None:
        self.subject, self.main, self.axis, self.mask = subject, main, axis, mask
        self.arrays, names = subject.input_arrays, subject.input_names
        self.length: int = self.arrays[main].shape[axis]
        self._batch_axis = batch_axis(subject)
        self._axes = {key: axes for key in self.arrays if (axes := self._time_axes(key))}
        targets = {key for name, key in names.items() if _OF_THE_TARGET.search(name)}
        prefix = "decoder_" * (main in targets)
        least = {main, *(names.get(prefix + name, main) for name in _COMPANIONS)}
        least |= {mask.key} if mask else set()
        alike = {key for key in self._axes if (key in targets) == (main in targets)}
        # The fewest are tried first, since a size may equal the length by chance.
        self._choices = [least & self._axes.keys(), alike, set(self._axes)]
        self.members = self._choices[0]
        """The tensors that run along the sequences."""

    def _time_axes(self, key: int) -> tuple[int, ...]:
        shape, length = self.arrays[key].shape, self.length
        if key == self.main:
            return (self.axis,)
        if self.mask and key == self.mask.key:
            return (len(shape) - 1,) * (len(shape) > 1 and shape[-1] == length)
        names = [name for name, each in self.subject.input_names.items() if each == key]
        if shape[-2:] == (length, length) and any("mask" in name for name in names):
            return len(shape) - 2, len(shape) - 1
        found = [a for a, size in enumerate(shape) if size == length]
        if shape[self._batch_axis :][:1] == self.arrays[self.main].shape[self._batch_axis :][:1]:
            found = [a for a in found if a != self._batch_axis]
        return (self.axis,) if self.axis in found else tuple(found[:1])

    def can_cut(self, model: ModelCopy, length: int) -> bool:
        """Whether the model takes that length. It also settles which tensors are `members`."""
        for members in self._choices:
            self.members = members
            with suppress(ModelError):
                model.run(self.at(np.arange(length) % self.length))
                return True
        self.members = self._choices[0]
        return False

    def at(self, places: Array, base: dict[int, Array] | None = None, **whole: Array) -> Any:
        """The example at these positions. An input that is named in `whole` has those instead."""
        arrays = self.arrays | (base or {})
        others = {self.subject.input_names.get(name): each for name, each in whole.items()}
        for key in self.members:
            for axis in self._axes[key]:
                arrays[key] = np.take(arrays[key], others.get(key, places), axis)
        if self.mask and arrays[key := self.mask.key].ndim == 1:
            arrays[key] = np.minimum(arrays[key], len(places))
        return self.subject.inputs_with(
            {k: x for k, x in arrays.items() if x is not self.arrays[k]}
        )

    def spread(self, where: Array) -> Array:
        """From a flag for each sample and position to one for each element of the main tensor."""
        main = self.arrays[self.main]
        rows = [a for a, size in enumerate(main.shape) if size == len(where) and a != self.axis]
        rows = [self._batch_axis] if self._batch_axis in rows else rows[:1]
        lined_up = where.reshape(*where.shape[-1 - len(rows) :], *[1] * (main.ndim - 1 - len(rows)))
        axes = [*rows, self.axis]
        return np.broadcast_to(np.moveaxis(lined_up, range(len(axes)), axes), main.shape)

    def refilled(self, where: Array, base: dict[int, Array]) -> dict[int, Array]:
        """With other values in the main tensor, at these samples and positions."""
        old, chosen = (self.arrays | base)[self.main], self.spread(where)
        return base | {self.main: np.where(chosen, _unlike(old, chosen), old)}


def _unlike(array: Array, chosen: Array) -> Array:
    """For each element another value, from among those that are not chosen."""
    pool = array[~chosen]
    drawn = np.random.default_rng(0).choice(pool, (2, *array.shape))
    other: Array = np.where(drawn[0] == array, drawn[1], drawn[0])
    return np.where(other == array, shrunk(array), other) if array.dtype.kind == "f" else other


def unpadded(subject: CheckedModel) -> dict[int, Array]:
    """The values that make an `attention_mask` take all positions for real."""
    key = subject.input_names.get("attention_mask", 0)
    is_flags = key and subject.input_arrays[key].ndim == 2 and subject.input_arrays[key].max() == 1
    return {key: np.ones_like(subject.input_arrays[key])} if is_flags else {}


def sequences_of(subject: CheckedModel, model: ModelCopy, is_decoder: bool = False) -> Sequences:
    """Of the first input, or the decoder's: along the first axis that the model takes shorter."""
    names, arrays, mask = subject.input_names, subject.input_arrays, None
    with suppress(NotJudged):  # `author.padding` reports that.
        mask = mask_of(subject)
    if is_decoder and DECODER_INPUT in names:
        main, mask = names[DECODER_INPUT], None
    else:
        data = [key for key in arrays if arrays[key].ndim and (not mask or key != mask.key)]
        main = names.get("input_ids") or next(iter(data or arrays), 0)
    axes = range(arrays[main].ndim if main else 0)
    if (told := subject.options.time_axis) is not None:
        if told not in axes:
            raise NotJudged(f"time_axis={told} is no axis of the example's first tensor", True)
        axes = range(told, told + 1)
    rows = batch_axis(subject) if len(axes) > 1 and not subject.takes_one_sample else None
    options = [Sequences(subject, main, axis, mask) for axis in axes if axis != rows]
    if not (options := [each for each in options if each.length > 1]):
        raise NotTried("give example_input a sequence of two or more positions")
    return next((x for x in options if x.can_cut(model, x.length - 1)), options[0])


def aligned(
    whole: Array, other: Array, short: tuple[int, ...], places: Array, length: int, spare: int = 0
) -> tuple[Array, Array]:
    """The elements of two outputs that belong to these places of a sequence. Empty if in doubt.

    `short` is the shape for the places alone, and `other` has either that or the whole shape.
    Where a model subsamples, the last `spare` positions are left out.
    """
    if not 0 < whole.ndim == other.ndim == len(short) or whole.dtype.kind != "f":
        return _NOTHING, _NOTHING
    count, is_prefix = len(places), places[-1] == len(places) - 1
    extra = [n - length for n, m in zip(whole.shape, short, strict=True) if n - m == length - count]

    def indices(offset: int) -> Iterator[Array]:
        for axis, (n, m) in enumerate(zip(whole.shape, short, strict=True)):
            if n == length and m in (count, length):
                yield places if m == count or is_prefix else places[:0]
            elif n == m or not is_prefix:
                yield np.arange(n if n == m else 0)
            elif n - m == length - count and n > length:  # It adds tokens, before or after.
                start = min(count + offset, m)
                yield np.delete(np.arange(n), slice(start, start + n - m))
            else:  # It resamples. A long first axis may be the samples' positions in one row.
                is_resampled = m < n and (n < length or (axis and n % length == 0))
                yield np.arange(max(m - spare, 0) if is_resampled else 0)

    def pair(offset: int) -> tuple[Array, Array]:
        taken = list(indices(offset))
        sizes = zip(taken, whole.shape, other.shape, strict=True)
        theirs = [x if n == m else np.arange(min(len(x), m)) for x, n, m in sizes]
        return whole[np.ix_(*taken)], other[np.ix_(*theirs)]

    pairs = (pair(offset) for offset in range(max([0, *extra]) + 1))
    fitting = (each for each in pairs if each[0].shape == each[1].shape)
    return min(fitting, key=_distance, default=(_NOTHING, _NOTHING))


def _distance(pair: tuple[Array, Array]) -> float:
    return float(np.nan_to_num(np.abs(pair[0] - pair[1])).max(initial=0))


def without_caches(paths: Sequence[str], outputs: Sequence[Array]) -> list[Array]:
    """A cache is no result: it holds the last few positions, whatever they are."""
    pairs = zip(paths, outputs, strict=True)
    return [_NOTHING if _CACHE.search(path) else x for path, x in pairs]


def long_examples(subject: CheckedModel, wanted: int) -> list[tuple[str, Callable[[], Any]]]:
    """The example repeated up to some lengths, the best first. The model may refuse any."""
    if not subject.backend.forgives(subject.copy().root):
        return []
    try:
        if subject.options.time_axis is None:
            require_sequences(subject)
        sequences = sequences_of(subject, subject.unused(False))
    except (NotApplicable, NotTried):
        return []
    given, limit = sequences.length, subject.setting("max_position_embeddings")
    lengths = [limit + 8] if type(limit) is int and limit <= _LONGEST else []
    # Attention over the pixels of an image that long would fill the memory.
    if sequences.arrays[sequences.main].ndim <= 3:
        lengths += [wanted, min(4 * given, _LONGEST)]
    return [
        (f"an input of length {length:,}", partial(sequences.at, np.arange(length) % given))
        for length in dict.fromkeys([*lengths, 2 * given])
        if length > given
    ]
