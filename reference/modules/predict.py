"""Inference: from arrays to arrays."""

from typing import Any

from numpy.typing import ArrayLike

from reference.autodiff.parameter import Parameter
from reference.autodiff.tape import Tape
from reference.autodiff.tensors import Array
from reference.autodiff.var import Var
from reference.modules.hooks import unwrap
from reference.modules.layer import Layer
from reference.modules.module import Module
from reference.modules.walking import Listing, parents_first


class _UntrackedTape(Tape):
    """Tracks nothing, so each activation is freed as soon as the next layer has used it."""

    def var(self, value: ArrayLike | Parameter) -> Var:
        return self.var_no_grad(value)

    def _note_constant(self, array: Array) -> None:
        pass


def predict(model: Module, *inputs: Any, **options: Any) -> Any:
    """Run `model` in evaluation mode, with no graph, and put every module's mode back.

    Each input is an array or a dict of them; `options` reach `forward` as they are. The result is
    the output with each Var, also in a dict, list or tuple, replaced by a writable array.
    """
    modules = parents_first(unwrap(model, "set_training"), _children)
    modes = [module.training() for module in modules]
    tape = _UntrackedTape()
    try:
        model.set_training(False)
        return _to_arrays(model.forward(tape, *(_to_vars(tape, x) for x in inputs), **options))
    finally:
        for module, mode in zip(modules, modes, strict=True):
            if type(module).set_training is Layer.set_training:
                module.__dict__["_training"] = mode
            else:
                module.set_training(mode)


def _children(module: Module) -> Listing:
    return [(name, unwrap(child, "set_training")) for name, child in module.children()]


def _to_vars(tape: Tape, input: Any) -> Any:
    if isinstance(input, dict):
        return {key: _to_vars(tape, item) for key, item in input.items()}
    return tape.var_no_grad(input)


def _to_arrays(output: Any) -> Any:
    if isinstance(output, Var):
        return output.value.copy()
    if isinstance(output, dict):
        return {key: _to_arrays(item) for key, item in output.items()}
    if isinstance(output, list | tuple):
        rebuild = getattr(output, "_make", type(output))
        return rebuild([_to_arrays(item) for item in output])
    return output
