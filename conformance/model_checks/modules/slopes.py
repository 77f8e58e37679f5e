"""`author.slope` and `author.second-order`: derivatives of the whole model, by finite differences.

A group of parameters is moved at once, each element in the direction of its own gradient. That
gives the largest change, which float32 can measure.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged, NotTried
from conformance.model_checks.harness.masks import unpadded
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.source import in_precision
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import scale_of
from conformance.model_checks.modules.checkpointing import checkpointing
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import prefixes
from conformance.protocol.tensor import Array

Measure: TypeAlias = Callable[[ModelCopy, Any], float]
"""Of a model and an example."""
# As fractions of a weight's size. A large step meets curves and kinks, and a small one rounding.
_STEPS = (1e-3, 1e-4, 1e-2, 3e-4, 3e-3, 1e-5, 3e-5)
# For a deep model with many kinks, in a framework that can convert it.
_FLOAT64_STEPS = (1e-7, 1e-8, 3e-8)
_TOLERANCE = 0.03
_GROUPS = 4
_MASKED = -5e3
# A gradient this much smaller than the largest moves the outputs by less than their rounding.
_FAINT = 1e-4


class _Comparison:
    """Derivatives that the framework gives, against the slope of what `measure` gives."""

    def __init__(
        self, subject: CheckedModel, claimed: Mapping[str, Array], measure: Measure
    ) -> None:
        self._unpadded = unpadded(subject)  # Once, since it may copy the model.
        self._subject, self._measure, model = subject, measure, subject.copy()
        edited = {key for info in model.layers.values() for key in info.edited}
        self._signs, self._sizes, self._gains = dict[str, Array](), {}, {}
        counts = Counter(name for name, _ in model.parameters())
        for name, tensor in model.parameters():
            gain = float(np.abs(claimed[name]).sum(dtype=np.float64)) if name in claimed else 0
            if 0 < gain < np.inf and id(tensor) not in edited and counts[name] == 1:
                self._signs[name] = np.sign(claimed[name]).astype(np.int8)
                self._sizes[name] = max(scale_of(model.backend.array(tensor)) / 2, 0.02)
                self._gains[name] = gain * self._sizes[name]
        self.is_unsure = False

    def last_wrong(self) -> tuple[str, float] | None:
        """The last parameter whose derivative is wrong, and the ratio of it to the slope."""
        if not self._signs:
            raise NotApplicable("no parameter has a derivative other than zero")
        least = _FAINT * max(self._gains.values())
        names = [name for name, gain in self._gains.items() if gain > least]
        groups = [each.tolist() for each in np.array_split(names, _GROUPS) if each.size]
        for group in reversed(groups):
            ratio = self._ratio(group)
            self.is_unsure |= ratio is None
            while ratio not in (None, 1) and len(group) > 1:
                for half in (group[len(group) // 2 :], group[: len(group) // 2]):
                    if (found := self._ratio(half)) not in (None, 1):
                        group, ratio = half, found
                        break
                else:
                    break
            if ratio is not None and ratio != 1:
                return group[-1], ratio
        return None

    def _ratio(self, names: list[str]) -> float | None:
        """Exactly 1 if they agree, and None if the slope cannot be measured."""
        gains = [self._gains[name] for name in names]
        # Each weighs about the same, or a large gradient would hide the others.
        usual = max(float(np.median(gains)), max(gains) / 100)
        shares = {name: min(1, usual / self._gains[name]) for name in names}
        claimed, slopes = sum(self._gains[name] * shares[name] for name in names), []
        for step in _STEPS + _FLOAT64_STEPS * self._subject.traits.has_float64:
            try:
                rise = self._moved(shares, step) - self._moved(shares, -step)
            except ModelError:
                rise = np.nan
            slopes.append(rise / (2 * step) / claimed)
            if abs(slopes[-1] - 1) < _TOLERANCE:
                return 1
        # Three steps must agree with each other far better than with the derivative.
        # Those in float64 accuse nobody, since the derivative was taken in float32.
        for three in combinations(slopes[: len(_STEPS)], 3):
            mean = float(np.mean(three))
            if np.ptp(three) < min(abs(mean - 1) / 8, abs(mean) / 20):
                return 1 / mean
        return None

    def _moved(self, shares: dict[str, float], step: float) -> float:
        def change(name: str, array: Array) -> Array | None:
            if name not in shares:
                return None
            array += self._signs[name] * array.dtype.type(step * shares[name] * self._sizes[name])
            return array

        model = self._subject.unused(self._subject.modes()[0])
        backend, example = model.backend, self._subject.inputs_with(self._unpadded)
        if abs(step) in _FLOAT64_STEPS:
            backend.cast(model.root, "float64")
            example = in_precision(backend, example, "float64")
        backend.update(model.root, change)
        return self._measure(model, example)


def _example(subject: CheckedModel) -> Any:
    """A row of attention that is all masked rounds to one value, and so has no slope."""
    return subject.inputs_with(unpadded(subject))


def _prepared(subject: CheckedModel) -> ModelCopy:
    if not subject.trainable:
        raise NotApplicable("it has no parameter that trains")
    model = subject.unused(subject.modes()[0])
    subject.require_numbers()
    roundings = (subject.backend.rounding(each) for _, each in model.parameters())
    if max(subject.first_runs[subject.modes()[0]].trace.rounding, *roundings) > 1e-6:
        raise NotTried("check the model in float32 on the CPU, where a slope can be measured")
    return model


def _place(subject: CheckedModel, name: str) -> str:
    """The innermost layer around a parameter whose forward is the author's, or else its own."""
    infos, around = subject.copy().layers.values(), prefixes(name)
    written = {x.path for x in infos if subject.is_users(x.layer, subject.traits.forward)}
    return next((path for path in reversed(around) if path in written), ["", *around][-1])


def slope(subject: CheckedModel) -> Iterator[Finding]:
    yield from checkpointing(subject)
    before = (model := _prepared(subject)).fingerprints()
    try:
        run = model.run(_example(subject), gradients=True, trace=(trace := ForwardTrace()))
    except ModelError:
        raise NotApplicable("its backward raises, which is for `author.reached` to judge") from None
    # As one does that takes its first weights from the data.
    sets_weights = not set(model.changed_since(before)).isdisjoint(subject.trainable)
    del model
    weights, is_masked = run.weights, any((each < _MASKED).any() for each in run.outputs)

    def loss(model: ModelCopy, example: Any) -> float:
        outputs = model.run(example).outputs
        if any(i >= len(outputs) or outputs[i].shape != x.shape for i, x in weights.items()):
            return np.nan
        return sum(
            float(np.sum(outputs[i] * x, dtype=np.float64, where=np.isfinite(outputs[i])))
            for i, x in weights.items()
        )

    comparison = _Comparison(subject, run.gradients, loss)
    del run
    if not (wrong := comparison.last_wrong()) and not comparison.is_unsure:
        return
    infos = {info.path: info for info in subject.copy().layers.values()}
    cuts = [x for x in trace.detaching if subject.is_users(infos[x].layer, subject.traits.forward)]
    is_meant = trace.estimates or sets_weights or any(info.adapts for info in infos.values())
    if is_meant or (trace.detaching and not (cuts and wrong)):
        raise NotApplicable("its gradient is an estimate by design")
    if is_masked:
        raise NotTried(
            "make call= leave out the masked outputs, whose changes are lost in rounding"
        )
    if not wrong:
        raise NotJudged("its output is too rough or too noisy for a slope to be measured")
    problem = f"`{wrong[0]}` a gradient of {wrong[1]:.2g} times the slope of the outputs"
    consequence = "training doesn't go down the loss"
    if cuts:
        repair = "keep the value in the graph, unless it is meant as a target or an estimator"
        yield Finding(
            cuts[-1], f"detaches a value, which gives {problem}", consequence, repair, True
        )
    else:
        yield Finding(
            _place(subject, wrong[0]),
            f"gives {problem}",
            consequence,
            f"there and up to the next parameter, {subject.traits.repairs.slope}",
        )


def second_order(subject: CheckedModel) -> Iterator[Finding]:
    if not subject.options.second_order:
        raise NotTried("if it is differentiated twice, pass second_order=True")
    random, repair = np.random.default_rng(0), "write custom backwards in differentiable operations"
    gradients = _prepared(subject).run(_example(subject), gradients=True).gradients
    direction = {n: random.standard_normal(x.shape).astype(x.dtype) for n, x in gradients.items()}

    def along(model: ModelCopy, example: Any) -> float:
        found = model.run(example, gradients=True).gradients
        return sum(
            float(np.sum(found[n] * x, dtype=np.float64))
            for n, x in direction.items()
            if n in found
        )

    (model := _prepared(subject)).rewind()
    try:
        claimed = subject.backend.curvature(model.root, model.example(_example(subject)), direction)
    except ModelError as error:
        problem = f"raised {error.quoted} in a second backward"
        yield Finding("", problem, "it cannot be differentiated twice", repair)
        return
    # The truth along the direction, for a parameter whose second derivative has gone missing.
    claimed |= {
        name: each * 1e-12
        for name, each in _curved(subject, direction).items()
        if not claimed[name].any()
    }
    comparison = _Comparison(subject, claimed, along)
    if wrong := comparison.last_wrong():
        problem = f"gives `{wrong[0]}` a second derivative of {wrong[1]:.2g} times the true one"
        consequence = "a gradient penalty or a physics loss trains it wrongly"
        yield Finding(_place(subject, wrong[0]), problem, consequence, repair)
    elif comparison.is_unsure:
        raise NotJudged("its gradient is too rough or too noisy for a slope to be measured")


def _curved(subject: CheckedModel, direction: dict[str, Array]) -> dict[str, Array]:
    """How the gradients change along the direction, where that is more than rounding."""

    def gradients(step: float) -> dict[str, Array]:
        model = _prepared(subject)
        model.backend.update(
            model.root, lambda n, x: x + step * direction[n] if n in direction else None
        )
        return model.run(_example(subject), gradients=True).gradients

    ahead, behind = gradients(1e-3), gradients(-1e-3)
    changes = {
        name: ahead[name] - behind[name] for name in ahead.keys() & behind.keys() & direction.keys()
    }
    return {name: x for name, x in changes.items() if scale_of(x) > 1e-4 * scale_of(ahead[name])}
