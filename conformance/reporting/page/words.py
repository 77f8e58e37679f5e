"""The page's plain words for the suite's short ones."""

import re

LEAD = (
    "What can go wrong in silence, and what to do about it. Each cause gave a wrong value or lost "
    "an update with no warning, or left things changed after an error. A library may never have "
    "promised otherwise, and one that offers less has fewer clauses judged, and fewer causes."
)
REFERENCE = "The reference is this project's own NumPy library, written to keep every clause."
_LIBRARIES = {
    "reference": "Reference",
    "torch": "PyTorch",
    "mlx": "MLX",
    "paddle": "Paddle",
    "flax": "Flax NNX",
    "keras": "Keras on JAX",
    "keras-torch": "Keras on PyTorch",
    "equinox": "Equinox",
    "tfjs": "TF.js",
}
AREAS = {
    "api": "The API",
    "default": "Default methods",
    "param": "Parameters",
    "state": "State dicts",
    "load": "Loading",
    "mode": "Train and eval",
    "freeze": "Freezing",
    "walk": "Submodules",
    "container": "Containers",
    "edit": "Editing a model",
    "override": "Overrides",
    "hook": "Hooks",
    "tape": "Gradients",
    "custom": "Custom functions",
    "register": "Attributes",
    "checkpoint": "Checkpoint files",
    "builtin": "Built-in layers",
    "copy": "Copies",
    "optim": "Optimizers",
}
OF_A_CLAUSE = {
    "MUST": "The documents that the specification restates require this.",
    "SHOULD": "The specification adds this to the documents that it restates.",
    "silent": "Breaking it can lose data or train the wrong thing, with no error.",
    "convention": "A library can soundly choose otherwise.",
}
OWN_DESIGN = "It is one library's own design, which others never set out to follow."
HEADINGS = {
    "case": "the smallest case that fails",
    "warned": "its warnings",
    "routes": "on each of the library's ways to do it",
    "calls": "the library's calls that were used",
    "again": "run it again",
}
_KEY = {
    r"#\d": "`#0` is the model, and `#1`, `#2` and so on are the modules in it.",
    r"\w\[[\d, ]*\]": "`w[2, 3]` is a parameter named `w` with that shape, and `w[]` is a scalar.",
    "on the route": "A route is one of the library's documented ways to do the job.",
    "injected fault": "An injected fault is one that the test causes, such as a full disk.",
}


def library(name: str, text: str) -> str:
    """A heading that starts with an implementation's name, with the name that people know."""
    return _LIBRARIES[name] + text.removeprefix(name) if name in _LIBRARIES else text


def key_to(text: str) -> str:
    return " ".join(meaning for pattern, meaning in _KEY.items() if re.search(pattern, text))
