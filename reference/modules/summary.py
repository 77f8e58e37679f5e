"""A module's tree, with its counts, as text."""

from collections import Counter

from reference.autodiff.errors import AutodiffError
from reference.modules.dispatch import unwrap
from reference.modules.module import Module
from reference.modules.walking import walk

_MAX_INDENT = 40


def summary(model: Module) -> str:
    """Give one line per module: its type, its own parameters' shapes and its subtree's count.

    A shared module or parameter is shown and counted at its first path only.
    """
    modules = dict(walk(model))
    counts: Counter[str] = Counter()
    shapes: dict[str, list[str]] = {prefix: [] for prefix in modules}
    for name, array in model.named_parameters():
        owner = _enclosing(name, modules)
        counts[owner] += array.size
        shapes[owner].append(f"{name[len(owner) :]} {array.shape}")
    for prefix in reversed(modules):
        if prefix:
            counts[_enclosing(prefix[:-1], modules)] += counts[prefix]
    return "\n".join(
        _line(prefix, module, shapes[prefix], counts[prefix]) for prefix, module in modules.items()
    )


def describe(model: Module) -> str:
    """Give the summary, or the reason that there is none: `repr` must not raise."""
    try:
        return summary(model)
    except (AutodiffError, AttributeError) as error:
        return f"<{type(model).__name__}: {error}>"


def _enclosing(path: str, modules: dict[str, Module]) -> str:
    """Give the longest prefix of `path` that belongs to a module."""
    end = path.rfind(".")
    while path[: end + 1] not in modules:
        end = path.rfind(".", 0, end)
    return path[: end + 1]


def _line(prefix: str, module: Module, shapes: list[str], count: int) -> str:
    indent = "  " * min(prefix.count("."), _MAX_INDENT)
    label = f"{prefix[:-1].rpartition('.')[2]}: " if prefix else ""
    own = f" [{', '.join(shapes)}]" if shapes else ""
    notes = [f"{count:,} parameter{'s' * (count != 1)}"] if count or not prefix else []
    notes += [] if module.requires_grad() else ["frozen"]
    kind = type(unwrap(module, "type_name")).__name__
    return ", ".join([f"{indent}{label}{kind}{own}", *notes])
