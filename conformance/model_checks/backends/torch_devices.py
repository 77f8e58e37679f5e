"""What a move to another device leaves behind. The meta device stands in for a GPU."""

import re
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from conformance.model_checks.backends.base import Listing
from conformance.model_checks.errors import ModelError, NotTried, users_code
from conformance.model_checks.harness.example import Example, converted

# These take tensors from two devices.
_CROSSING = re.compile(r"^(to|copy_|new_tensor|index_put_?|ctc_loss|_pack_padded_sequence)$|_as$")


def left_behind(model: Any, example: Example, held: Listing) -> list[str]:
    """The paths of the held tensors whose values meet the moved ones in some operation."""
    moved = converted(example.value, lambda x: x.to("meta") if torch.is_tensor(x) else x)
    with users_code("to('meta')"):
        model.to("meta")
    mode = _Meetings({id(tensor): (tensor, path) for path, tensor in held})
    try:
        with mode:
            example._replace(value=moved).feed(model, model, model.forward)
    except ModelError as error:
        if not mode.met:
            why = "register its plain tensors as buffers, or try it on a GPU: on the meta device"
            raise NotTried(f"{why}, {error}") from None
    return list(dict.fromkeys(mode.met))


class _Meetings(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, origins: dict[int, tuple[Any, str]]) -> None:
        super().__init__()
        self._origins, self.met = origins, list[str]()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, given = getattr(function, "__name__", ""), (args, kwargs or {})
        tensors = [each for each in tree_leaves(given) if isinstance(each, torch.Tensor)]
        behind = [each for each in tensors if not each.is_meta]
        is_indexed = name in ("__getitem__", "__setitem__") and args[0].is_meta
        if len(behind) < len(tensors) and not is_indexed and not _CROSSING.search(name):
            # A scalar may stay on the CPU.
            self.met += [
                self._origins[id(x)][1] for x in behind if x.ndim and id(x) in self._origins
            ]
            given = tree_map_only(torch.Tensor, lambda x: x.to("meta"), given)
        result = function(*given[0], **given[1])
        if origin := next((self._origins[id(x)] for x in behind if id(x) in self._origins), None):
            made = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
            self._origins |= {id(each): (each, origin[1]) for each in made if not each.is_meta}
        return result
