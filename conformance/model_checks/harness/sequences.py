"""The example, read as sequences along an axis, some of which may be padded."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged, NotTried
from conformance.model_checks.harness.batches import batch_axis
from conformance.model_checks.harness.masks import HOW_TO_MASK, Mask, mask_of
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.values import shrunk
from conformance.protocol.tensor import Array

DECODER_INPUTS = "decoder_input_ids", "tgt"

_COMPANIONS = ("attention_mask", "position_ids", "token_type_ids", "cache_position")
_OF_THE_TARGET = re.compile("^(decoder_|tgt|labels$)")
_LONGEST = 1024


def require_sequences(subject: CheckedModel) -> None:
    """For a check that would ask the caller about them. A row of numbers is taken for features."""
    least = 1 if subject.takes_one_sample else 2
    if not any(x.ndim >= least + (x.dtype.kind == "f") for x in subject.input_arrays.values()):
        raise NotApplicable("the example holds no sequences")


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
            return tuple(axis for axis in range(1, len(shape)) if shape[axis] == length)[-1:]
        names = [name for name, each in self.subject.input_names.items() if each == key]
        if shape[-2:] == (length, length) and any("mask" in name for name in names):
            return len(shape) - 2, len(shape) - 1
        found = [a for a, size in enumerate(shape) if size == length]
        if shape[self._batch_axis :][:1] == self.arrays[self.main].shape[self._batch_axis :][:1]:
            found = [a for a in found if a != self._batch_axis]
        return (self.axis,) if self.axis in found else tuple(found[:1])

    def widened(self) -> bool:
        """Take in the other inputs of this length, if there are any."""
        before, self.members = self.members, self.members | self._choices[1]
        return self.members != before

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


def sequences_of(subject: CheckedModel, model: ModelCopy, is_decoder: bool = False) -> Sequences:
    """Of the first input, or the decoder's: along the first axis that the model takes shorter."""
    names, arrays, mask = subject.input_names, subject.input_arrays, None
    with suppress(NotJudged):  # `author.padding` reports that.
        mask = mask_of(subject)
    if targets := [names[name] for name in DECODER_INPUTS if is_decoder and name in names]:
        main, mask = targets[0], None
    else:
        data = [key for key in arrays if arrays[key].ndim and (not mask or key != mask.key)]
        main = names.get("input_ids") or next(iter(data or arrays), 0)
    axes = range(arrays[main].ndim if main else 0)
    if (told := subject.options.time_axis) is not None:
        if told not in axes:
            raise NotJudged(f"time_axis={told} is no axis of the example's first tensor", True)
        axes = range(told, told + 1)
    elif is_decoder and subject.takes_one_sample and axes[1 + (arrays[main].dtype.kind == "f") :]:
        raise NotTried("the example may be a batch or one sample; pass batch_axis= or time_axis=")
    rows = batch_axis(subject) if len(axes) > 1 and not subject.takes_one_sample else None
    options = [Sequences(subject, main, axis, mask) for axis in axes if axis != rows]
    if not (options := [each for each in options if each.length > 1]):
        raise NotTried("give example_input a sequence of two or more positions")
    return next((x for x in options if x.can_cut(model, x.length - 1)), options[0])


def padded_sequences(subject: CheckedModel, mask: Mask) -> tuple[Sequences, Array]:
    """The sequences that the mask belongs to, and whether each position of each row is real."""
    arrays, told = subject.input_arrays, subject.options.time_axis
    values, first = arrays[mask.key], batch_axis(subject)
    if len(arrays) == 1 and values.ndim > 1:  # As for ids in which 0 is padding.
        real = np.asarray(values.reshape(*values.shape[:2], -1).any(-1))
        return Sequences(subject, mask.key, 1, None), real
    has_lengths = values.ndim == 1 and values.dtype.kind in "iu"
    has_flags = values.ndim > 1 and values.size == len(values) * max(values.shape[1:])
    places = [
        (key, axis)
        for key in sorted(arrays, key=lambda key: key != subject.input_names.get("input_ids"))
        for axis, size in enumerate(arrays[key].shape if has_lengths or has_flags else ())
        if key != mask.key and told in (None, axis)
        if (size >= values.max() if has_lengths else size == max(values.shape[1:]))
        if len(values) in np.delete(arrays[key].shape, axis)
        if axis != first or size != len(values)
    ]
    if not places:
        what = (
            "a length for each row of another input's batch, nor a flag for each of its positions"
        )
        raise NotTried(f"`{mask.name}` holds neither {what}; {HOW_TO_MASK}")
    # Of several axes that are long enough, time is the one that the model also takes shorter.
    options, model = [Sequences(subject, *place, mask) for place in places], subject.unused(False)
    cuttable = (
        each for each in options if each.length > 1 and each.can_cut(model, each.length - 1)
    )
    sequences = next(cuttable, options[0]) if options[1:] else options[0]
    if has_lengths:
        return sequences, np.arange(sequences.length) < values[:, None]
    return sequences, (values.reshape(len(values), -1) != 0) != mask.marks_padding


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
