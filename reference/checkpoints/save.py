"""Writing a state to a safetensors file, atomically."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike

from reference.autodiff.errors import InvalidArgumentError
from reference.autodiff.tensors import Array, real_array


@runtime_checkable
class Stateful(Protocol):
    """A module or an optimizer."""

    def state_dict(self) -> dict[str, Array]: ...

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None: ...


def require_stateful(model: object) -> None:
    """Refuse a state dict, or a path, in the place of the model."""
    if not isinstance(model, Stateful):
        raise InvalidArgumentError(
            f"the first argument must be a module or an optimizer, not {type(model).__name__}"
        )


def save(model: Stateful, path: str | os.PathLike[str]) -> None:
    """Write `model.state_dict()` to `path`. A save that fails or is killed keeps the old file."""
    require_stateful(model)
    # safetensors writes an array's memory as it lies, so any other order would be scrambled.
    tensors = {
        key: np.asarray(real_array(value, key), order="C")
        for key, value in model.state_dict().items()
    }
    if "__metadata__" in tensors:
        raise InvalidArgumentError("safetensors reserves the key '__metadata__'; rename it")
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no folder {target.parent}")
    # Beside the target, since only a rename within one file system is atomic.
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        draft, fresh = Path(folder, "draft"), Path(folder, "fresh")
        # "pt" tells other readers that the keys and layouts are PyTorch's.
        safetensors.numpy.save_file(tensors, draft, metadata={"format": "pt"})
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        # The old file's permissions, or those of any new file: safetensors makes a private one.
        fresh.touch()
        shutil.copymode(target if target.is_file() else fresh, draft)
        os.replace(draft, target)
