"""Edge cases that the tests of several areas pin."""

from conformance.cases.sketches import Sketch, draft, leaf, module

# Its indices sort differently as numbers and as text.
WIDE = draft(module("sequential", *(leaf(w=(1,)) for _ in range(11))))
# By code point: capitals first, "-" before ".", no locale, and not by UTF-16's units.
_ODD = ("é", "a", "a-b", "Z", "f", "a_", "\U00020000", "\uff71")
ODD_NAMES = draft(Sketch("dict", [(name, leaf(w=())) for name in _ODD]))
EMPTY_TENSOR = draft(module("sequential", leaf(w=(0,), beta=()), leaf(w=(2, 3))))
BUFFERED = draft(Sketch("layer", shapes={"w": (2,)}, buffers={"tally": (3,)}))
# Layers alone, so that a shortcut for them must still notice the one with setters of its own.
_OVERRIDING = Sketch("layer", shapes={"w": (2,), "beta": ()}, options={"trait": "overriding"})
OVERRIDING = draft(module("sequential", module("layer", enc=_OVERRIDING), leaf("layer", w=(3,))))
OVERRIDING_ROOT = draft(_OVERRIDING)
