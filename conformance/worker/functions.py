"""The behaviour of a scripted custom function."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from conformance.adapters.errors import Malformed
from conformance.adapters.interface import Adapter
from conformance.protocol.program import Function, FunctionCall, function_fault_message
from conformance.protocol.tensor import Shape, Tensor
from conformance.worker import observing
from conformance.worker.faults import probe_error
from conformance.worker.tensors import native, scribble

_PATIENCE_SECONDS = 0.5


class ScriptedFunction:
    """The FunctionProbe of one Function."""

    def __init__(
        self,
        adapter: Adapter,
        number: int,
        script: Function,
        log: list[FunctionCall],
        threads: int,
        reenter: Callable[[str], bool],
    ) -> None:
        self.name = script.name
        self._adapter = adapter
        self._number = number
        self._script = script
        self._log = log
        self._reenter = reenter
        self._has_failed = False
        self._everyone_inside = threading.Barrier(threads, timeout=_PATIENCE_SECONDS)

    def output_shape(self, input_shapes: Sequence[Sequence[int]]) -> Shape:
        shapes = tuple(tuple(map(observing.integer, shape)) for shape in input_shapes)
        self._log.append(FunctionCall("output_shape", self._number, input_shapes=shapes))
        self._fail_once("output_shape")
        declared = self._script.declared_shape
        return self._script.output.shape if declared is None else declared

    def forward(self, inputs: Sequence[Any]) -> Any:
        self._wait_for_other_threads()
        if self._adapter.traces_functions:
            self._fail_once("forward")
            return inputs[0] if self._script.echoes else self._traced(self._script.output, inputs)
        call = FunctionCall(
            "forward",
            self._number,
            inputs=tuple(map(self._observe, inputs)),
            tape_values=self._any_tape_value(inputs),
            reentered=self._try_reentry("forward"),
        )
        self._finish(call, inputs)
        if self._script.echoes:
            return inputs[0]
        return self._raised_by(self._script.output, call.inputs)

    def backward(
        self, inputs: Sequence[Any], out_value: Any, upstream: Any, mask: Sequence[bool] | None
    ) -> list[Any]:
        self._wait_for_other_threads()
        if self._adapter.traces_functions:
            self._fail_once("backward")
            if self._script.echoes:
                return [upstream] * len(inputs)
            return [each and self._traced(each, [upstream]) for each in self._script.gradients]
        arguments = [*inputs, out_value, upstream]
        *observed_inputs, observed_output, observed_upstream = map(self._observe, arguments)
        call = FunctionCall(
            "backward",
            self._number,
            inputs=tuple(observed_inputs),
            out_value=observed_output,
            upstream=observed_upstream,
            mask=None if mask is None else tuple(map(observing.boolean, mask)),
            tape_values=self._any_tape_value(arguments),
            reentered=self._try_reentry("backward"),
        )
        self._finish(call, arguments)
        if self._script.echoes:
            return [upstream] * len(inputs)
        return [
            None if gradient is None else self._raised_by(gradient, [observed_upstream])
            for gradient in self._script.gradients
        ]

    def _wait_for_other_threads(self) -> None:
        # An implementation may make the calls take turns, so the others may never come.
        with suppress(threading.BrokenBarrierError):
            self._everyone_inside.wait()

    def _observe(self, argument: Any) -> Tensor:
        if argument is None:
            raise Malformed("it passed None to a custom function, where a tensor was due")
        adapter = self._adapter
        plain = adapter.value(argument) if adapter.is_tape_value(argument) else argument
        return observing.tensor(adapter, plain)

    def _any_tape_value(self, arguments: Sequence[Any]) -> bool | None:
        answers = [self._adapter.is_tape_value(argument) for argument in arguments]
        return None if None in answers else any(answers)

    def _try_reentry(self, method: str) -> bool | None:
        return self._reenter(self._script.reentry) if self._script.reenters == method else None

    def _finish(self, call: FunctionCall, arguments: Sequence[Any]) -> None:
        self._log.append(call)
        self._fail_once(call.method)
        if self._script.writes == call.method:
            for argument in arguments:
                scribble(self._adapter, argument)

    def _fail_once(self, method: str) -> None:
        if self._script.fails == method and not self._has_failed:
            self._has_failed = True
            raise probe_error(self._script.error)(function_fault_message(method))

    def _traced(self, base: Tensor, symbols: Sequence[Any]) -> Any:
        """As _raised_by, in the implementation's own arithmetic."""
        adapter = self._adapter
        return reduce(adapter.add, map(adapter.sum, symbols), native(adapter, base))

    def _raised_by(self, base: Tensor, others: Sequence[Tensor]) -> Any:
        with np.errstate(all="ignore"):
            total = sum(float(other.array().sum(dtype=np.float64)) for other in others)
            return native(self._adapter, Tensor.of(base.array() + total).laid_out(base.layout))
