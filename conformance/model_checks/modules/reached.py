"""`author.reached`: training moves every parameter that is not frozen."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from conformance.model_checks.errors import ModelError, NotApplicable, NotJudged
from conformance.model_checks.harness import code, objects
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.noise import above_noise, noise_floors
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.values import differ
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import prefixes, subtrees

# A layer that is used half of the time is missed once in 16 million checks.
TRIES = 24


def reached(subject: CheckedModel) -> Iterator[Finding]:
    if not (missed := subject.trainable):
        raise NotApplicable(
            "all its parameters are frozen" if subject.names else "it lists no parameters"
        )
    training = subject.modes()[0]
    model = subject.copy().set_mode(training)
    before = model.fingerprints()
    for attempt in range(TRIES):
        try:
            run = model.run(gradients=True, rewind=False)
        except ModelError as error:
            if attempt or not training:
                raise
            problem = f"raised {error.quoted} when its gradients were taken"
            yield Finding(error.path, problem, "it cannot be trained", "mend what that error names")
            return
        missed, may_vary = [name for name in missed if name not in run.gradients], run.drew
        del run
        if not missed or (attempt and not may_vary):
            break
    # One that the forward itself moves, such as a codebook, learns in its own way.
    learning = set(model.changed_since(before))
    if not (missed := [name for name in missed if name not in learning]):
        return
    if not training:  # They may be ones that only training uses.
        why = f"`{missed[0]}` gets no gradient in evaluation mode, and in training mode"
        raise NotJudged(f"{why} {subject.first_runs[True].error}", blocking=True)
    cut_off = dict.fromkeys(with_effect(subject, missed))
    for name, part in subtrees(cut_off, subject.trainable).items():
        problem = "changes the outputs, but gets no gradient from them"
        repair = "use it without detaching it, or freeze it"
        # Where a model has no flag to freeze it, stop_gradient is how that is done.
        is_frozen = subject.traits.is_tree and bool(subject.first_runs[True].trace.detaching)
        yield Finding(name, problem, "it never trains", repair, is_frozen, part)
    idle = subtrees([name for name in missed if name not in cut_off], subject.trainable)
    reasons = _Reasons(subject, model)
    verdicts = {part: reasons.why_idle(part) for part in dict.fromkeys(idle.values())}
    for name, part in idle.items():
        problem, may_be_meant = verdicts[part]
        if may_be_meant:
            repair = "give an example or a call= that uses it, or freeze it if none does"
            yield Finding(name, problem, "this example doesn't train it", repair, True, part)
        else:
            repair = "use it in the forward, or freeze or remove it"
            yield Finding(name, problem, "it never trains", repair, part=part)


def with_effect(subject: CheckedModel, names: list[str]) -> list[str]:
    """Those of the parameters that the outputs depend on, and that have no gradient to show it."""

    def search(groups: list[list[str]]) -> list[str]:
        moved = [name for group in groups for name in group]
        try:
            outputs = subject.trained().perturb(moved, seed=1, signs=True).run().outputs
        except ModelError:
            outputs = []
        if not differ(unmoved, outputs):
            return []
        floors[:] = floors or noise_floors(subject, subject.trained)
        if outputs and above_noise(unmoved, outputs, floors) is None:
            return []
        half = len(groups) // 2
        return search(groups[:half]) + search(groups[half:]) if half else moved

    # Repeated blocks are moved together, so that the number of forwards doesn't grow with depth.
    by_kind, floors = defaultdict(list), list[float]()
    with suppress(ModelError):
        run = subject.trained().run(gradients=True)
        # With these weights, a router may choose another expert.
        for name in (x for x in names if x not in run.gradients or not run.gradients[x].any()):
            by_kind[re.sub(r"\d+", "", name)].append(name)
        unmoved = run.outputs
        del run
        return search(list(by_kind.values()))
    return []


class _Reasons:
    """Tells a part that other inputs or methods may use from one that nothing can."""

    def __init__(self, subject: CheckedModel, model: ModelCopy) -> None:
        self._subject, self._trace = subject, subject.first_runs[True].trace
        self._layers = {info.path: info.layer for info in reversed(model.layers.values())}
        self._items = dict(model.parameters()) | self._layers
        self._names = defaultdict(set)
        for info in model.layers.values():
            for name, item in (*objects.holdings(info.layer), *info.own_parameters()):
                self._names[id(item)].add(name)
        # A layer may be called and pass its input on, as an adapter for images does with text.
        inner = {
            info.path
            for info in model.layers.values()
            if info.children and subject.is_users(info.layer, subject.traits.forward)
        }
        self._ran, self._ran_in_evaluation = (
            {
                each
                for path in subject.first_runs[mode].trace.ran - inner
                for each in (path, *prefixes(path))
            }
            for mode in (True, False)
        )
        self._was_training = {info.path: info.training for info in subject.copy().layers.values()}
        self._code: dict[str, list[tuple[FunctionType, bool]]] = {}

    def why_idle(self, part: str) -> tuple[str, bool]:
        """The problem, and whether it may be meant."""
        around = [path for path in ("", *prefixes(part)) if path in self._layers]
        has_choice = not self._trace.choosing.isdisjoint([*around, part])
        if part in self._ran:
            return "runs, but its result reaches no output", False
        if part in self._ran_in_evaluation:
            return "is used in evaluation mode only", False
        if self._was_training.get(part) is False and self._was_training.get(around[-1]):
            return "was put in evaluation mode, as a target network is, but is not frozen", True
        # What is in a container goes by the container's name.
        paths = [part, *reversed(around)]
        holders = [self._layers[path] for path in reversed(around)]
        named = next((p for p, x in zip(paths, holders, strict=False) if not _is_container(x)), "")
        names = self._names[id(self._items[named])] if named in self._items else set()
        # The holder says `self.name`, a layer around it `other.name`, and a helper either.
        holder = next((path for path in reversed(around) if named.startswith(f"{path}.")), "")
        # Outside PyTorch, layers may stand in a plain list or dict.
        names = names | {named.removeprefix(f"{holder}.").partition(".")[0]}
        users = [
            function
            for path in around
            for function, is_method in self._functions(path)
            for is_selfs, pattern in code.names_used(function.__code__)
            if (not is_method or is_selfs == (path == holder)) and fnmatch.filter(names, pattern)
        ]
        if named and not users:
            return "is named by no code of the model", False
        if has_choice or (self._subject.options.call and named != part):
            return "is not used with this example", True
        if any(each.__code__ not in self._trace.codes for each in users):
            return "is used only by methods that the forward doesn't call", True
        return "is left out by the forward, and no argument or data could choose it", False

    def _functions(self, path: str) -> list[tuple[FunctionType, bool]]:
        """A layer's methods (True) and its helpers (False), less what only serves to build it."""
        if path in self._code:
            return self._code[path]
        backend, layer = self._subject.backend, self._layers[path]

        def parts(path: str, item: Any) -> objects.Parts:
            if item is layer or not backend.is_opaque(item):
                yield from objects.contents(path, item)
                yield from objects.captures(path, item)

        held = [
            x for _, x in objects.reach("", layer, parts) if x is layer or not backend.is_layer(x)
        ]
        kinds = dict.fromkeys(type(each) for each in held if not backend.is_tensor(each))
        methods = [each for kind in kinds for each in code.methods(kind, backend.traits.bases)]
        building = {"__init__"}
        while (
            more := {n for m, f in methods if m in building for n in code.reads(f.__code__)}
            - building
        ):
            building |= more
        found = [f for name, f in methods if name not in building or self._is_run(name, f)]
        found += [x for x in (*held, self._subject.options.call) if type(x) is FunctionType]
        found += [x for f in found for x in code.surroundings(f) if type(x) is FunctionType]
        own = {function for _, function in code.methods(type(layer), backend.traits.bases)}
        return self._code.setdefault(path, [(each, each in own) for each in found])

    def _is_run(self, name: str, function: FunctionType) -> bool:
        return name != "__init__" and function.__code__ in self._trace.codes


def _is_container(layer: object) -> bool:
    # Each layer of MLX's is a dict.
    return getattr(type(layer), "__getitem__", dict.__getitem__) is not dict.__getitem__
