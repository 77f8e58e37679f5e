"""Which input says where the padding is."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from conformance.model_checks.errors import NotJudged
from conformance.model_checks.harness.subject import CheckedModel
from conformance.protocol.tensor import Array

HOW_TO_MASK = 'pass mask="name" for the input that marks real places or holds lengths'
_MARKS_PADDING = ("key_padding_mask", "src_key_padding_mask")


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


def unpadded(subject: CheckedModel) -> dict[int, Array]:
    """The values that make a mask of flags take all positions for real."""
    with suppress(NotJudged):  # `author.padding` reports that.
        if (mask := mask_of(subject)) and len(subject.input_arrays) > 1:
            flags = subject.input_arrays[mask.key]
            if (
                flags.ndim > 1
                and flags.size == len(flags) * max(flags.shape[1:])
                and flags.max() <= 1
            ):
                return {mask.key: np.full_like(flags, not mask.marks_padding)}
    return {}
