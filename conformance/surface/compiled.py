"""What compiled functions and descriptors tell of themselves."""

import ctypes
import re
import sys
import types


def is_readonly(descriptor: object) -> bool:
    """Python does not show whether a C attribute has a setter, but its definition in C does."""
    kinds = types.GetSetDescriptorType, types.MemberDescriptorType
    if not isinstance(descriptor, kinds) or sys.implementation.name != "cpython":
        return type(descriptor).__name__ == "_tuplegetter"
    # Both descriptors end in a pointer to that definition, whose layout is in the stable ABI.
    word = ctypes.sizeof(ctypes.c_void_p)
    start = ctypes.c_size_t.from_address(id(descriptor) + type(descriptor).__basicsize__ - word)
    if isinstance(descriptor, types.GetSetDescriptorType):  # name, get, set
        return not ctypes.c_size_t.from_address(start.value + 2 * word).value
    # name, type, offset, flags; of which the lowest is READONLY
    return bool(ctypes.c_int.from_address(start.value + 3 * word).value & 1)


def documented_signatures(function: object) -> list[str]:
    """The signatures that pybind11, nanobind and Cython put at the head of a docstring."""
    text, name = getattr(function, "__doc__", None), getattr(function, "__name__", "")
    if not isinstance(text, str):
        return []
    call = rf"(?:\w+\.)*{re.escape(name)}(\(.*\)(?: -> .+)?)"
    if "\nOverloaded function.\n" in text and re.match(rf"{call}\nOverloaded", text):
        found = re.findall(rf"^\d+\. {call}$", text, re.MULTILINE)
    else:
        head = text.strip().partition("\n\n")[0].splitlines()
        matches = [re.fullmatch(call, line.strip()) for line in head]
        found = [match[1] for match in matches if match] if matches and matches[0] else []
    # A default may be shown by its `repr`, such as <Color.red: 0> or <Thing object at 0x7f…>.
    found = [re.sub(r"= <([\w.]+): [^<>]*>", r"= \1", signature) for signature in found]
    return [re.sub(r"= <[^<>]*>", "= ...", signature) for signature in found]
