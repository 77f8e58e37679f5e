"""Subjects that can do less than the reference, each of them sound unless its name says not."""

import copy
import json

import numpy as np

from conformance.adapters import Adapter, PackageAdapter
from conformance.adapters.lookup import find_adapter
from conformance.client.connection import Connection
from conformance.client.subject import Subject
from conformance.runner.judging import Judge
from conformance.runner.settings import Settings
from conformance.worker.server import Server


class Edited:
    """A transport to an adapter, whose handshake and replies pass through a test's hands."""

    def __init__(self, impl, greet, answer):
        self.server, self.greet, self.answer = Server(find_adapter(impl)), greet, answer

    def handshake(self):
        handshake = json.loads(self.server.handshake())
        del handshake["routes"]  # Each has abilities of its own.
        self.greet(handshake)
        return json.dumps(handshake).encode()

    def exchange(self, operation, line):
        def serve(request):
            return json.loads(self.server.answer(json.dumps(request).encode()))

        return json.dumps(self.answer(json.loads(line), serve)).encode()

    def close(self):
        pass


def judge(impl="reference", greet=lambda _: None, answer=lambda r, serve: serve(r), examples=0):
    impl = impl if isinstance(impl, str) else f"{impl.__module__}:{impl.__name__}"
    settings = Settings(examples=examples, shrink=False)
    connection = Connection(lambda: Edited(impl, greet, answer))
    return Judge(Subject(connection, settings.tolerance), settings).verdict


def as_graph(request, serve):
    """Answers run_graph with a tape that is used once."""
    steps, last = list(request["steps"]), len(request["steps"]) - 1
    leaves = [at for at, s in enumerate(steps) if s["op"] == "leaf" and s.get("tracked", True)]
    steps.append({"op": "value", "inputs": [last]})
    if request["differentiate"]:
        steps.append({"op": "backward", "inputs": [last]})
        steps += [{"op": "gradient", "inputs": [last + 2, leaf]} for leaf in leaves]
    run = serve({"op": "run", "functions": request["functions"], "programs": [steps]})["value"]
    (outcomes,), reply = run["outcomes"], {"id": request["id"], "function_log": run["log"]}
    if failed := [each for each in outcomes if each["status"] != "ok"]:
        return reply | failed[0]
    gradients = [each.get("value") for each in outcomes[last + 3 :]]
    value = {"output": outcomes[last + 1]["value"], "gradients": gradients}
    return reply | {"status": "ok", "value": value}


class Immutable(Adapter):
    """A module is a dict of arrays and modules, which nothing writes to."""

    immutable, node_kinds, logged_calls = True, ("layer",), ()

    def module(self, probe):
        return probe.parameters | probe.buffers

    def add_child(self, parent, name, child):
        return parent | {name: child}

    replace_child = add_child

    def copy(self, module, how):
        return copy.deepcopy(module)

    def own_value(self, module, name):
        return module[name]

    def current_child(self, parent, name, built):
        return parent[name]

    def state_dict(self, module):
        state = {}
        for name, item in module.items():
            inner = self.state_dict(item) if isinstance(item, dict) else {"": copy.copy(item)}
            state |= {f"{name}.{key}" if key else name: each for key, each in inner.items()}
        return state

    def load_state_dict(self, module, state, prefix=""):
        return {
            name: self.load_state_dict(item, state, f"{prefix}{name}.")
            if isinstance(item, dict)
            else state[prefix + name].copy()
            for name, item in module.items()
        }


class AtConstruction(Immutable):
    children_at_construction, add_child = True, Adapter.add_child

    def module(self, probe):
        return super().module(probe) | dict(probe.children)


class ImmutableWithParameters(Immutable):
    def parameter(self, tensor):
        return tensor


class Idle(Adapter):
    pass


class ImmutableAndLossy(Immutable):
    def load_state_dict(self, module, state, prefix=""):
        return module if prefix else super().load_state_dict(module, state)


class Symbol:
    def __init__(self, array):
        self.hidden = np.asarray(array)

    def __array__(self, *_, **__):
        raise TypeError("a symbol has no value")


def _plain(item):
    return item.hidden if isinstance(item, Symbol) else item


class Tracing(PackageAdapter):
    package, traces_functions = "reference", True

    def add(self, a, b):
        return Symbol(_plain(a) + b.hidden) if isinstance(b, Symbol) else a + b

    def sum(self, var):
        return Symbol(var.hidden.sum()) if isinstance(var, Symbol) else var.sum()

    def function(self, probe):
        forward, backward = probe.forward, probe.backward
        probe.forward = lambda inputs: _plain(forward([*map(Symbol, inputs)]))
        probe.backward = lambda inputs, output, upstream, mask: self.gradients_of(
            backward([*map(Symbol, inputs)], Symbol(output), Symbol(upstream), mask)
        )
        return super().function(probe)

    def gradients_of(self, symbols):
        return [*map(_plain, symbols)]


class TracingAndHalving(Tracing):
    def gradients_of(self, symbols):
        return [each and _plain(each) / 2 for each in symbols]
