"""What compiled functions and descriptors tell of themselves."""

import ctypes
import re
import sys
import types


class _GetSetDef(ctypes.Structure):
    _fields_ = [(name, ctypes.c_void_p) for name in ("name", "get", "set")]


class _MemberDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_void_p),
        ("type", ctypes.c_int),
        ("offset", ctypes.c_ssize_t),
        ("flags", ctypes.c_int),
    )


_READONLY = 1


def is_readonly(descriptor: types.GetSetDescriptorType | types.MemberDescriptorType) -> bool:
    """Python does not show whether a C attribute has a setter, but its definition in C does."""
    if sys.implementation.name != "cpython":
        return False
    # Both descriptors end in a pointer to that definition, whose layout is in the stable ABI.
    last_field = id(descriptor) + type(descriptor).__basicsize__ - ctypes.sizeof(ctypes.c_void_p)
    definition = ctypes.c_size_t.from_address(last_field).value
    if isinstance(descriptor, types.GetSetDescriptorType):
        return not _GetSetDef.from_address(definition).set
    return bool(_MemberDef.from_address(definition).flags & _READONLY)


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
