"""Generated graphs on a tape, and their gradients by finite differences."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np
from hypothesis import strategies as st

from conformance.protocol.program import Step
from conformance.protocol.tensor import Array, Shape, Tensor
from conformance.runner.checks import Drawn

# Any two of these broadcast together.
_SHAPES: tuple[Shape, ...] = ((), (3,), (2, 3), (2, 1), (1,), (1, 3), (2, 1, 1))
# The five-point difference below is exact for polynomials up to this degree.
_MAX_DEGREE = 4


class Graph(msgspec.Struct, frozen=True):
    """Leaves, additions, multiplications and sums. The last step is a tracked loss."""

    steps: tuple[Step, ...]

    @property
    def loss(self) -> int:
        return len(self.steps) - 1

    def tracking(self) -> list[bool]:
        tracked: list[bool] = []
        for step in self.steps:
            tracked.append(any(tracked[at] for at in step.inputs) if step.inputs else step.tracked)
        return tracked

    def tracked_leaves(self) -> list[int]:
        return [at for at, step in enumerate(self.steps) if step.op == "leaf" and step.tracked]

    def leaves(self) -> dict[int, Array]:
        tensors = {at: step.value for at, step in enumerate(self.steps) if step.value is not None}
        return {at: tensor.array().astype(np.float64) for at, tensor in tensors.items()}

    def evaluate(self, leaves: Mapping[int, Array]) -> float:
        values: list[Array] = []
        operations = {"add": np.add, "multiply": np.multiply, "sum": np.sum}
        for at, step in enumerate(self.steps):
            arguments = [values[earlier] for earlier in step.inputs]
            values.append(operations[step.op](*arguments) if arguments else leaves[at])  # type: ignore[operator]
        return float(values[-1])

    def derivative(self, leaf: int) -> tuple[Array, Array]:
        """The loss's gradient, and the size of the terms that cancel in it."""
        leaves = self.leaves()
        sizes = {at: np.abs(array) for at, array in leaves.items()}
        return self._differences(leaves, leaf), self._differences(sizes, leaf)

    def _differences(self, leaves: dict[int, Array], leaf: int) -> Array:
        gradient = np.zeros_like(leaves[leaf])
        for index in np.ndindex(gradient.shape):
            for offset, weight in ((-2, 1), (-1, -8), (1, 8), (2, -1)):
                moved = np.array(leaves[leaf])
                moved[index] += offset / 4
                gradient[index] += weight * self.evaluate(leaves | {leaf: moved}) / 3
        return gradient

    def __str__(self) -> str:
        def show(step: Step) -> str:
            if step.op == "leaf":
                return f"{'var' if step.tracked else 'var_no_grad'}({step.value!r})"
            return f"{step.op}({', '.join(f'v{at}' for at in step.inputs)})"

        return "\n".join(f"v{at} = {show(step)}" for at, step in enumerate(self.steps))


def _leaf(shape: Shape, salt: int, tracked: bool = True) -> Step:
    """Values of both signs, between 0.5 and 2 in size, that need all of float32's digits."""
    index = np.arange(math.prod(shape)) + salt
    array = (0.5 + index * 37 % 150 / 100) * np.where(index % 3 == 2, -1, 1)
    return Step("leaf", value=Tensor.of(array.reshape(shape)), tracked=tracked)


def _finished(steps: list[Step]) -> Graph:
    if not Graph(tuple(steps)).tracking()[-1]:
        steps = [*steps, Step("add", (len(steps) - 1, 0))]
    return Graph((*steps, Step("sum", (len(steps) - 1,))))


@st.composite
def _graphs(draw: st.DrawFn) -> Graph:
    steps = [
        _leaf(
            draw(st.sampled_from(_SHAPES)), draw(st.integers(0, 20)), not at or draw(st.booleans())
        )
        for at in range(draw(st.integers(1, 4)))
    ]
    degrees = [1] * len(steps)
    for _ in range(draw(st.integers(1, 7))):
        op = draw(st.sampled_from(("multiply", "add", "sum")))
        a, b = (len(steps) - draw(st.integers(1, len(steps))) for _ in range(2))
        if op == "sum":
            step, degree = Step("sum", (a,)), degrees[a]
        elif op == "multiply" and degrees[a] + degrees[b] <= _MAX_DEGREE:
            step, degree = Step("multiply", (a, b)), degrees[a] + degrees[b]
        else:
            step, degree = Step("add", (a, b)), max(degrees[a], degrees[b])
        steps.append(step)
        degrees.append(degree)
    return _finished(steps)


def _times(a: int, b: int) -> Step:
    return Step("multiply", (a, b))


def _plus(a: int, b: int) -> Step:
    return Step("add", (a, b))


_UNTRACKED = [_leaf((3,), 2, False), _leaf((), 5, False), _times(1, 2), Step("sum", (3,))]
_PINNED = [
    [_leaf((3,), 1), _times(0, 0)],
    [_leaf((2, 1), 1), _leaf((3,), 4), _times(0, 1), _plus(2, 1), _times(3, 0)],
    [_leaf((1, 3), 1), _leaf((2, 1, 1), 2), _leaf((), 3), _plus(0, 1), _times(2, 3)],
    [_leaf((2, 3), 1), _plus(0, 0), _times(1, 0), Step("sum", (1,)), _times(2, 3), _plus(4, 1)],
    [_leaf((3,), 1), *_UNTRACKED, _times(4, 0), _plus(5, 1), _times(3, 6)],
    [_leaf((), 1), _leaf((3,), 2), _times(1, 1), _plus(0, 0)],
    # An addition hands one array to both of its operands.
    [_leaf((3,), 1), _leaf((3,), 4), _leaf((3,), 2, False), _plus(2, 2), _plus(0, 1), _times(3, 4)],
]
graphs = Drawn(_graphs(), [_finished(steps) for steps in _PINNED])
