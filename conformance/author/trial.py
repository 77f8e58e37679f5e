"""A module under test: its tree, its forwards, and the way back to how it was."""

import operator
import traceback
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from conformance.author import graph
from conformance.author.arguments import converted
from conformance.author.framework import Event, Framework, Pass
from conformance.author.lookup import refuse_unsupported
from conformance.author.result import NotJudged, joined, mode_name, quoted
from conformance.author.snapshot import Snapshot
from conformance.author.tracing import Tracer, arguments_of, profiling
from conformance.author.values import altered, differ, fingerprint, same_values
from conformance.protocol.tensor import Array

Listing = list[tuple[str, Any]]
_LEDGERS = ("_parameters", "_modules", "_buffers")


@dataclass(eq=False)
class Node:
    """One module, at its first path, with what it listed before any check ran."""

    path: str
    module: Any
    parameters: Listing = field(default_factory=list)
    children: Listing = field(default_factory=list)
    errors: dict[str, Exception] = field(default_factory=dict)
    """By method, what a listing raised."""
    wraps: Any = None
    """The module that this one stands in for, if it is a transparent wrapper."""

    def own_parameters(self) -> Listing:
        children = {name for name, _ in self.children}
        return [(n, each) for n, each in self.parameters if children.isdisjoint(prefixes(n))]


def prefixes(path: str) -> list[str]:
    """The paths of all that lies between the root and this path, outermost first."""
    return [path[:index] for index, letter in enumerate(path) if letter == "."]


def same_listing(first: Listing, second: Listing) -> bool:
    return [(name, id(item)) for name, item in first] == [(name, id(item)) for name, item in second]


def holdings(module: object) -> Listing:
    """A module's attributes, with those in its ledgers under their own names."""
    found = graph.attributes(module)
    ledgers = [found.pop(name) for name in _LEDGERS if isinstance(found.get(name), dict)]
    return [*found.items(), *(pair for ledger in ledgers for pair in ledger.items())]


class ModuleTrial:
    def __init__(self, framework: Framework, model: Any, example: object) -> None:
        self.framework = framework
        self.adapter = framework.adapter
        self.model = model
        self.example = example
        self.snapshot = Snapshot(framework, [model, example])
        try:
            self.nodes = self.survey(model)
            self._put_back = self._note_readings() if framework.may_hide_state else []
        finally:
            self.snapshot.restore()
        self.root = self.nodes[id(model)]
        for node in self.nodes.values():
            refuse_unsupported(type(node.module))

    def reset(self) -> None:
        self.snapshot.restore()
        if self._put_back:
            for put_back in self._put_back:
                with suppress(Exception):
                    put_back()
            self.snapshot.restore()

    def _note_readings(self) -> list[Callable[[], None]]:
        """Ways to restore, through the interface, what a compiled class keeps out of sight."""
        adapter, view = self.adapter, self.framework.view
        steps = []

        def note(module: Any, read: Any, write: Any, same: Callable[[Any, Any], bool]) -> None:
            with suppress(Exception):
                before = read(module)
                steps.append(lambda: None if same(read(module), before) else write(module, before))

        def same_state(now: Any, before: Any) -> bool:
            return all(same_values(view(now[key]), view(each)) for key, each in before.items())

        listed = self.nodes[id(self.model)].parameters
        if not listed or any(id(tensor) not in self.snapshot.ids for _, tensor in listed):
            note(self.model, self.state, adapter.load_state_dict, same_state)
        for node in self.nodes.values():
            note(node.module, adapter.training, adapter.set_training, operator.eq)
            note(node.module, adapter.requires_grad, adapter.set_requires_grad, operator.eq)
        return steps

    def survey(self, root: Any) -> dict[int, Node]:
        """The modules at and below `root`, by id, depth first."""
        nodes: dict[int, Node] = {}
        pending = [("", root)]
        while pending:
            path, module = pending.pop()
            if id(module) in nodes or not isinstance(module, self.framework.module):
                continue
            node = nodes[id(module)] = self._describe(path, module)
            # Children that are made anew at each call could go on for ever.
            again = self._describe(path, module).children
            lasting = {id(child) for _, child in again}
            below = [(joined(path, n), child) for n, child in node.children if id(child) in lasting]
            node.wraps = self._wrapped_by(node)
            pending += [*reversed(below), (path, node.wraps)]
        return nodes

    def _describe(self, path: str, module: Any) -> Node:
        node = Node(path, module)
        for method, listing in (("named_parameters", node.parameters), ("children", node.children)):
            try:
                listing += [(str(n), item) for n, item in getattr(self.adapter, method)(module)]
            except Exception as error:
                node.errors[method] = error
        return node

    def _wrapped_by(self, node: Node) -> Any:
        if self.framework.registers(node.module):
            return None
        held = [
            each for _, each in holdings(node.module) if isinstance(each, self.framework.module)
        ]
        for module in held:
            inner = self._describe(node.path, module)
            passes_on = node.parameters or self.framework.overrides(node.module, "set_training")
            if (
                (node.parameters or len(held) == 1)
                and passes_on
                and same_listing(node.parameters, inner.parameters)
                and same_listing(node.children, inner.children)
            ):
                return module
        return None

    def is_users(self, module: object, method: str) -> bool:
        """Whether the module's version of a method was written outside the library."""
        name = self.adapter.native_name(method)
        version = graph.instance_dict(module).get(name) or getattr(type(module), name, None)
        home = getattr(version, "__module__", None) or ""
        library = self.framework.module.__module__.partition(".")[0]
        return self.framework.overrides(module, method) and home.partition(".")[0] != library

    def parameters(self) -> Listing:
        """The model's listing, which most duties cannot do without."""
        if error := self.root.errors.get("named_parameters"):
            raise NotJudged(f"named_parameters raised {quoted(error)}") from error
        return self.root.parameters

    @cached_property
    def trainable(self) -> list[str]:
        """The names of the parameters that no frozen layer holds."""
        frozen = {
            key
            for node in self.nodes.values()
            for name, tensor in node.own_parameters()
            if self.framework.is_frozen(node.module, tensor)
            for key in (id(tensor), joined(node.path, name))
        }
        return [n for n, each in self.parameters() if frozen.isdisjoint((n, id(each)))]

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.parameters()]

    @cached_property
    def listed(self) -> set[int]:
        """The ids of the tensors that any module lists."""
        return {id(tensor) for node in self.nodes.values() for _, tensor in node.parameters}

    def held(self, model: Any) -> Listing:
        """What a model's layers hold, closures included, down to tensors and other modules."""
        framework = self.framework
        nodes = self.nodes if model is self.model else self.survey(model)

        def parts(path: str, item: Any) -> graph.Parts:
            if not framework.ends_search(item):
                yield from graph.contents(path, item)
                yield from graph.captures(path, item)

        seen = {key: node.module for key, node in nodes.items()}
        return [
            found
            for node in nodes.values()
            for name, value in holdings(node.module)
            for found in graph.reach(joined(node.path, name), value, parts, seen)
        ]

    def state(self, module: Any) -> Any:
        """The state, with its tensors copied. PyTorch's is a dict with versions attached."""
        state = self.adapter.state_dict(module)
        copies = type(state)() if isinstance(state, dict) else {}
        graph.instance_dict(copies).update(graph.instance_dict(state))
        listed = dict(self.adapter.named_parameters(module))
        for key, value in state.items():
            copies[key] = self._kept(value, listed.get(key))
        return copies

    def _kept(self, value: Any, parameter: Any) -> Any:
        framework = self.framework
        if not framework.is_tensor(value):
            return value
        # A parameter that nothing can write to is as good as a copy, and takes no memory.
        can_share = parameter is not None and framework.is_immutable(parameter)
        if can_share and same_values(framework.view(value), framework.view(parameter)):
            return parameter
        return framework.copy(value)

    def tensors(self, model: Any) -> dict[str, Any]:
        """The tensors in the state, and the parameters."""
        named = {**self.adapter.state_dict(model), **dict(self.adapter.named_parameters(model))}
        return {key: each for key, each in named.items() if self.framework.is_tensor(each)}

    def fingerprints(self) -> dict[str, object]:
        view = self.framework.view
        return {key: fingerprint(view(each)) for key, each in self.tensors(self.model).items()}

    def changed_since(self, before: dict[str, object]) -> list[str]:
        now = self.fingerprints()
        return [key for key in before if now.get(key) != before[key]]

    def step(
        self, names: Collection[str] | None = None, seed: int = 0, signs: bool = False
    ) -> None:
        """Move these parameters, or the trainable ones. Many start at zero, which hides faults."""
        framework, moving = self.framework, set(self.trainable if names is None else names)
        for index, (name, tensor) in enumerate(list(self.adapter.named_parameters(self.model))):
            # A setter may refuse the value, and a tensor of an odd kind may not take it.
            with suppress(Exception):
                if name in moving and framework.view(tensor).dtype.kind == "f":
                    array = altered(framework.view(tensor), seed << 32 | index, signs)
                    framework.replace(self.model, name, tensor, framework.like(tensor, array))

    def settle(self) -> None:
        """Give norms the example's statistics. With new ones, a deep model ignores its input."""
        norms = [n.module for n in self.nodes.values() if self.framework.has_momentum(n.module)]
        momenta = [each.momentum for each in norms]
        for each in norms:
            each.momentum = 1.0
        if norms:
            with suppress(NotJudged):
                self.run(True)
        for each, momentum in zip(norms, momenta, strict=True):
            each.momentum = momentum

    def varied_runs(self, training: bool, count: int, kept: Container[str] = ()) -> Iterator[Pass]:
        """Forwards with other inputs, and weights but for `kept`, less those that are refused."""
        framework, random = self.framework, np.random.default_rng(0)

        def vary(item: Any) -> Any:
            if not framework.is_value(item):
                return item
            array = framework.view(item)
            if array.dtype.kind == "f" and seed % 4:
                return framework.like(item, altered(array, seed, signs=seed % 2 == 1))
            if array.dtype.kind in "iu" and seed % 3 == 2:
                # Larger ones too, which may choose other layers.
                end = (int(array.max(initial=0)) + 2) * 2 ** (seed // 3 % 4)
                other = random.integers(0, end, array.shape)
                return framework.like(item, np.asarray(other, array.dtype))
            return item

        for seed in range(1, count + 1):
            self.reset()
            self.step([name for name in self.names if name not in kept], seed, signs=seed > 1)
            self.set_mode(training)
            try:
                yield self.forward(example=converted(self.example, vary))
            except Exception:
                continue

    def set_mode(self, training: bool, model: Any = None) -> None:
        """A mode that cannot be set is `author.paired`'s to report."""
        with suppress(Exception):
            self.framework.set_mode(self.model if model is None else model, training)

    def forward(self, model: Any = None, example: object = None, traced: bool = False) -> Pass:
        """One forward in the present mode, of the model and the example unless others are given."""
        model = self.model if model is None else model
        example = self.example if example is None else example
        events: list[Event] = []
        modules = {n.path: n.module for n in self.survey(model).values()} if traced else {}
        with profiling(Tracer(self.framework, modules, events)) if traced else nullcontext():
            run = self.framework.run(model, example)
        run.events = events
        return run

    def run(self, training: bool, traced: bool = False) -> Pass:
        """Set the mode, and make one forward that the duty cannot be judged without."""
        self.set_mode(training)
        try:
            run = self.forward(traced=traced)
        except Exception as error:
            where = f"on the example input, in {mode_name(training)}"
            raise NotJudged(f"{where}, the forward raised {quoted(error)}") from error
        if not run.outputs:
            raise NotJudged("the forward's output has no tensor or Var in it")
        return run

    def rerun(self, model: Any = None, example: object = None, traced: bool = False) -> Pass:
        """A forward that draws the same random numbers as every other of these."""
        self.snapshot.restore_random_state()
        return self.forward(model, example, traced)

    def outputs(self, run: Pass) -> list[Array]:
        return [self.framework.array(each) for each in run.outputs]

    def require_repeatable(self, training: bool) -> None:
        """Before a difference is blamed on anything else, rule out chance."""
        outputs = []
        for _ in range(2):
            self.reset()
            outputs.append(self.outputs(self.run(training)))
        if differ(*outputs):
            raise NotJudged("its output differs between runs from the same state and random state")

    def users_of_outside_parameters(self, training: bool, lasting: bool) -> list[str]:
        """The layers that compute with a parameter which the model doesn't hold.

        A `lasting` one comes from a global or a class. Each forward makes the others anew.
        """

        def outside(values: list[Any], seen: set[Any]) -> dict[int, Any]:
            found = self.framework.parameters_behind(values, seen)
            return {id(each): each for each in found if id(each) not in known}

        def held() -> set[int]:
            listed = self.adapter.named_parameters(self.model)
            return self.snapshot.ids | {id(tensor) for _, tensor in listed}

        outputs, known = self.run(training).outputs, held()
        if not (first := outside(outputs, set())):
            return []
        events, known, seen = self.run(training, traced=True).events, held(), set[Any]()
        return [
            event.path
            for event in events
            if any((key in first) == lasting for key in outside(event.values, seen))
        ]

    def raised_in(self, error: BaseException) -> str:
        """The path of the innermost layer that the error passed through."""
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        owners = [id(owner) for frame in frames for owner in arguments_of(frame)[:1]]
        return next((self.nodes[each].path for each in reversed(owners) if each in self.nodes), "")

    @cached_property
    def first_runs(self) -> dict[bool, list[Array] | NotJudged]:
        """For training and then evaluation mode, the outputs or why there are none."""
        found: dict[bool, list[Array] | NotJudged] = {}
        for training in (True, False):
            self.reset()
            try:
                found[training] = self.outputs(self.run(training))
            except NotJudged as failure:
                found[training] = failure
        self.reset()
        return found

    def modes(self, needed: bool | None = None) -> list[bool]:
        """The modes that the forward runs in, training first. May reset the model."""
        working = [mode for mode, each in self.first_runs.items() if isinstance(each, list)]
        failure = self.first_runs[bool(needed)]
        if isinstance(failure, NotJudged) and (needed is not None or not working):
            raise failure
        return working
