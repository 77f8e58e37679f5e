"""What to tell someone whose file doesn't fit their model."""

import difflib
import re
from collections import Counter

from reference.autodiff.tensors import Shape

_MOST_SUGGESTIONS = 5
# Comparing names is slow, so only so many keys, of only so many characters, are compared.
_MOST_CANDIDATES = 500
_LONGEST_KEY = 200


def wrong_shape(key: str, stored: Shape, wanted: Shape) -> str:
    """Word a mismatch of shapes, and say so if the tensor is only transposed."""
    text = f"'{key}' has shape {stored} in the file, but {wanted} in the model"
    if stored == wanted[::-1]:
        text += "; it looks transposed: weights here are (out, in), as in PyTorch"
    return text


def advise(missing: dict[str, Shape], unused: dict[str, Shape]) -> list[str]:
    """Give the likeliest repairs, one per line."""
    if prefix := _common_prefix(unused, missing):
        rename = f"{{r'^{re.escape(prefix)}': ''}}"
        return [f"the file's keys have the prefix '{prefix}'; pass rename={rename}"]
    if prefix := _common_prefix(missing, unused):
        return [f"the file's keys lack the prefix '{prefix}'; pass rename={{'^': {prefix!r}}}"]
    lines = _suggestions(missing, unused)
    if missing or unused:
        lines.append("map keys with rename={pattern: replacement}, or waive them with ignore=[...]")
    return lines


def _common_prefix(longer: dict[str, Shape], shorter: dict[str, Shape]) -> str | None:
    """Give a prefix whose removal pairs up most of the keys, shapes and all."""
    prefixes = Counter(
        key[: dot.end()]
        for key, shape in longer.items()
        for dot in re.finditer(r"\.", key[:_LONGEST_KEY])
        if shorter.get(key[dot.end() :]) == shape
    )
    for prefix, count in prefixes.most_common(1):
        if 2 * count > min(len(longer), len(shorter)):
            return prefix
    return None


def _suggestions(missing: dict[str, Shape], unused: dict[str, Shape]) -> list[str]:
    lines = []
    for key in list(missing)[:_MOST_SUGGESTIONS]:
        fitting = [
            other
            for other, shape in unused.items()
            if shape == missing[key] and len(other) <= _LONGEST_KEY
        ]
        for close in difflib.get_close_matches(key, fitting[:_MOST_CANDIDATES], n=1):
            lines.append(f"for '{key}', did you mean '{close}'?")
    return lines
