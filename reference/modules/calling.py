"""How one module runs another."""

from contextvars import Context
from typing import Any

from numpy.typing import ArrayLike

from reference.autodiff.parameter import Parameter
from reference.autodiff.tape import Tape
from reference.autodiff.tensors import Array
from reference.autodiff.var import Var
from reference.modules import modes
from reference.modules.dispatch import OVERRIDE, role_of
from reference.modules.guards.habits import explain_missing_tape


class PredictingTape(Tape):
    """Tracks nothing, so each activation is freed as soon as the next layer has used it."""

    _predicting = True

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def var(self, value: ArrayLike | Parameter) -> Var:
        return self.var_no_grad(value)

    def _note_constant(self, array: Array) -> None:
        pass


def call(module: Any, tape: Tape, /, *inputs: Any, **options: Any) -> Any:
    """Run a module on `tape`: through its own `__call__`, if it has one."""
    if role_of(module, "__call__") is OVERRIDE:
        return module(*inputs, **options)
    return call_forward(module, tape, inputs, options)


def call_forward(module: Any, tape: Tape, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Run a module's `forward`."""
    if isinstance(tape, PredictingTape) and modes.overlay.get() is None:
        # A forward has handed this call to a thread of its own, which needs predict's modes.
        return tape._context.copy().run(call_forward, module, tape, inputs, options)
    try:
        return module.forward(tape, *inputs, **options)
    except Exception as error:
        explain_missing_tape(module, error, inputs, options)
        raise
