"""Migrates a pin of an earlier format to today's model, in which some of it is unrecorded."""

import re
from dataclasses import replace

from conformance.surface.model import Surface

FORMAT = 3
# By an entry's mark ("" for all), what the format didn't record: a flag, or one of
#   name        the entry itself
#   detail      all but the name
#   types       its annotations and overloads
#   source      how a value is computed, or which branch gave it
#   forwarded   the parameters behind `**kwargs`
#   attributes  a function's
#   classes     which private class it has
_FORMAT_2 = {
    "": {"source", "forwarded", "attributes", "lazy"},
    "implied": {"name"},
    "fallback": {"detail"},
    "type-parameters": {"types"},
}
_FORMAT_1 = _FORMAT_2 | {
    "re-export": {"name"},
    "version": {"detail"},
    "foreign-code": {"detail"},
    "chosen": {"classes"},
    "stub": {"types"},
    "frozen-by-hook": {"frozen", "readonly"},
    "yields": {"generator", "contextmanager"},
}
UNRECORDED = {"1": _FORMAT_1, "2": _FORMAT_2, str(FORMAT): {}}
# What says nothing in format 1: a string with an address of that run, or a value made of itself.
_UNKNOWN = re.compile(r"""(?:(?<==)|(?<== ))(['"])[^'"]* at 0x[^'"]*\1|(?<=^ = )\.\.\.\(.*""")


def migrated(pin: Surface, version: str) -> Surface:
    for name, entry in pin.entries.items() if UNRECORDED[version] else ():
        detail = _UNKNOWN.sub("...", entry.detail) if version == "1" else entry.detail
        # Both formats kept this annotation within a class.
        pin.entries[name] = replace(entry, detail=detail.removeprefix(": TypeAlias"))
    return replace(pin, unrecorded=UNRECORDED[version])
