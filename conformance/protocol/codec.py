"""To JSON and back, for data that holds tensors."""

import math
from functools import partial
from typing import Any

import msgspec

from conformance.protocol.tensor import Tensor, Wire


def encode(value: object, packed_from: float = math.inf) -> bytes:
    """Tensors of at least `packed_from` elements are packed."""
    return msgspec.json.encode(value, enc_hook=lambda each: each.to_wire(each.size >= packed_from))


def _tensor(_: type, fields: Any) -> Tensor:
    return fields if isinstance(fields, Tensor) else Tensor.from_wire(msgspec.convert(fields, Wire))


convert = partial(msgspec.convert, dec_hook=_tensor)
decoder = partial(msgspec.json.Decoder, dec_hook=_tensor)
