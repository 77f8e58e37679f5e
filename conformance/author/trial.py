"""A module under test: its tree, its forwards, and the way back to how it was."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conformance.author import graph
from conformance.author.framework import Framework, Pass
from conformance.author.result import NotJudged, joined, quoted
from conformance.author.snapshot import Snapshot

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
        prefixes = tuple(f"{name}." for name, _ in self.children)
        return [(name, each) for name, each in self.parameters if not name.startswith(prefixes)]


def same_listing(first: Listing, second: Listing) -> bool:
    return [(name, id(item)) for name, item in first] == [(name, id(item)) for name, item in second]


def same_values(first: Any, second: Any) -> bool:
    return first.shape == second.shape and (
        np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)
    )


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
        self._example = example
        self.snapshot = Snapshot(framework, [model, example])
        try:
            self.nodes = self.survey(model)
            self._put_back = self._note_readings() if framework.pairs else []
        finally:
            self.snapshot.restore()
        self.root = self.nodes[id(model)]

    def reset(self) -> None:
        self.snapshot.restore()
        if self._put_back:
            for put_back in self._put_back:
                with suppress(Exception):
                    put_back()
            self.snapshot.restore()

    def _note_readings(self) -> list[Callable[[], None]]:
        """Ways to restore, through the interface, what a compiled class keeps out of sight."""
        adapter = self.adapter
        steps = []

        def note(module: Any, read: Any, write: Any, same: Callable[[Any, Any], bool]) -> None:
            with suppress(Exception):
                before = read(module)
                steps.append(lambda: None if same(read(module), before) else write(module, before))

        def same_state(now: Any, before: Any) -> bool:
            return all(same_values(now[key], value) for key, value in before.items())

        note(self.model, self.state, adapter.load_state_dict, same_state)
        for node in self.nodes.values():
            note(node.module, adapter.training, adapter.set_training, np.array_equal)
            note(node.module, adapter.requires_grad, adapter.set_requires_grad, np.array_equal)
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
        home = getattr(getattr(type(module), method, None), "__module__", None) or ""
        library = self.framework.module.__module__.partition(".")[0]
        return self.framework.overrides(module, method) and home.partition(".")[0] != library

    def parameters(self) -> Listing:
        """The model's listing, which most duties cannot do without."""
        if error := self.root.errors.get("named_parameters"):
            raise NotJudged(f"named_parameters raised {quoted(error)}") from error
        return self.root.parameters

    def trainable(self) -> list[str]:
        """The names of the parameters that no frozen layer holds."""
        frozen = {
            key
            for node in self.nodes.values()
            for name, tensor in node.own_parameters()
            if self.framework.is_frozen(node.module, tensor)
            for key in (id(tensor), joined(node.path, name))
        }
        return [name for name, each in self.parameters() if not {name, id(each)} & frozen]

    def state(self, module: Any) -> Any:
        """The state, with its tensors copied. PyTorch's is a dict with versions attached."""
        state = self.adapter.state_dict(module)
        copies = type(state)() if isinstance(state, dict) else {}
        graph.instance_dict(copies).update(graph.instance_dict(state))
        for key, value in state.items():
            copies[key] = self.framework.copy(value) if self.framework.is_tensor(value) else value
        return copies

    def run(self, training: bool) -> Pass:
        """One forward in a mode. A mode that cannot be set is `author.paired`'s to report."""
        with suppress(Exception):
            self.adapter.set_training(self.model, training)
        try:
            run = self.framework.run(self.model, self._example)
        except Exception as error:
            mode = "training" if training else "evaluation"
            raise NotJudged(
                f"on the example input, in {mode} mode, the forward raised {quoted(error)}"
            ) from error
        if not run.outputs:
            raise NotJudged("the forward's output has no tensor or Var in it")
        return run

    def working_modes(self) -> tuple[list[bool], NotJudged | None]:
        """The modes that the forward runs in, and why not in the other. Resets the model."""
        modes, failures = [], []
        for training in (True, False):
            try:
                self.run(training)
                modes.append(training)
            except NotJudged as failure:
                failures.append(failure)
            self.reset()
        if not modes:
            raise failures[-1]
        return modes, failures[0] if failures else None
