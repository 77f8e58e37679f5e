"""Equinox, through its own API. A model is an immutable pytree, so each change gives a new one."""

import keyword
from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from types import SimpleNamespace
from typing import Any

import equinox as eqx
import jax
import jaxtyping
import optax

from conformance.adapters.copying import copy_of, importable
from conformance.adapters.editing import edit_in_place
from conformance.adapters.errors import Malformed, Unsupported, refuse_options
from conformance.adapters.gradients import GradientTree
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Listing
from conformance.adapters.on_jax import JaxAdapter
from conformance.adapters.probes import FunctionProbe, ModuleProbe

_INNER_DOT = "%2E"
_TENSOR = jaxtyping.Float[jax.Array, "*shape"] | eqx.Module  # as its guide annotates fields


class Probe(eqx.Module):  # type: ignore[misc]
    _probe: ModuleProbe = eqx.field(static=True)
    inference: bool
    _memory: Any
    """For its buffers, each of which is an eqx.nn.StateIndex, the eqx.nn.State."""
    _kind: str = eqx.field(default="probe", static=True)
    """Left at its default, as a user's options often are."""

    def __init__(self, probe: ModuleProbe) -> None:
        self._probe, self.inference = probe, False
        indices = {name: eqx.nn.StateIndex(value) for name, value in probe.buffers.items()}
        self._memory = eqx.nn.State(indices) if indices else None
        indices = eqx.nn.delete_init_state(indices)
        for name, value in (probe.parameters | dict(probe.children) | indices).items():
            setattr(self, name, value)

    def __call__(self, input: Any, *, key: Any = None) -> Any:
        if self._probe.frozen:
            raise Unsupported("equinox modules have no flag: eqx.partition freezes", moot=True)
        return self._probe.forward(self, None, input)


@cache
def _class_with(*fields: str) -> Any:
    """The dataclass that a user would have written."""
    metaclass: Any = type(Probe)
    members = {"__annotations__": dict.fromkeys(fields, _TENSOR), "__init__": Probe.__init__}
    return importable(metaclass("Probe", (Probe,), members), "_".join(["equinox", *fields]))


def _leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> dict[str, Any]:
    def spelled(key: Any) -> str:  # A dot inside a dict's key is no separator.
        name = next(getattr(key, each) for each in ("name", "key", "idx") if hasattr(key, each))
        return str(name).replace(".", _INNER_DOT)

    leaves = jax.tree_util.tree_leaves_with_path(tree, is_leaf)
    return {".".join(map(spelled, path)): leaf for path, leaf in leaves}


def _arrays(tree: Any) -> dict[str, Any]:
    return _leaves(eqx.filter(tree, eqx.is_array))


def _at(keys: list[str], tree: Any) -> list[Any]:
    return [*map(_leaves(tree).__getitem__, keys)]


def _resolved(module: Any) -> Any:
    return module() if isinstance(module, eqx.nn.Shared) else module


def _with_leaves(tree: Any, new: Mapping[str, Any]) -> Any:
    return eqx.tree_at(partial(_at, [*new]), tree, [*new.values()])


def _child(parent: Any, name: int | str) -> Any:
    parent = _resolved(parent)
    if isinstance(parent, list | eqx.nn.Sequential):
        return parent[int(name)]
    return parent[name] if isinstance(parent, dict) else getattr(parent, str(name))


def _probes(module: Any) -> list[ModuleProbe]:
    tops = jax.tree.leaves(module, lambda node: isinstance(node, Probe))
    return [each._probe for each in tops if isinstance(each, Probe)]


def _is_linear(node: Any) -> bool:
    return isinstance(node, eqx.nn.Linear)


class Mapped(Adapter):
    def copy(self, module: Any, how: str) -> Any:
        """jax.tree.map(jax.numpy.copy, the arrays), and then a deep copy or a pickle of that"""
        mapped = jax.tree.map(lambda x: jax.numpy.copy(x) if eqx.is_array(x) else x, module)
        return super().copy(mapped, how)


class Combining(Adapter):
    def state_dict(self, module: Any) -> Mapping[str, Any]:
        """eqx.filter(module, eqx.is_array)"""
        return GradientTree(_arrays(module).items(), eqx.filter(module, eqx.is_array))

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> Any:
        """eqx.combine(arrays, module)"""
        if not isinstance(state, GradientTree) or _probes(state.tree) != _probes(module):
            raise Unsupported("it takes the arrays of a model with the same static fields")
        return eqx.combine(state.tree, module)


class FromShapes(Adapter):
    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """eqx.tree_deserialise_leaves(path, eqx.filter_eval_shape(the model))"""
        loaded = super().load(eqx.filter_eval_shape(lambda: module), path, rename, ignore)
        if any(isinstance(each, jax.ShapeDtypeStruct) for each in jax.tree.leaves(loaded)):
            raise Malformed("it gave a ShapeDtypeStruct where a tensor was due")
        return loaded


class Compiled(Adapter):
    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """jax.jit(lambda module, input: module(input))"""
        forward = super().forward
        return jax.jit(lambda module, input: forward(module, tape, input))(_resolved(module), input)


class EquinoxAdapter(JaxAdapter):
    name = "equinox"
    version = f"{eqx.__version__} (jax {jax.__version__})"
    errors: Mapping[ErrorPattern, ErrorKind] = {
        **JaxAdapter.errors,
        (TypeError, "'(list|dict)' object is not callable"): "Other",
    }
    file_suffix = ".eqx"
    immutable = True
    children_at_construction = True
    sharing = ("parameters",)
    routes: Mapping[str, type[Adapter]] = {
        "tree map": Mapped,
        "combine": Combining,
        "from shapes": FromShapes,
        "jax.jit": Compiled,
    }
    # A batch norm keeps its statistics outside the model, in an eqx.nn.State.
    node_kinds = ("probe", "layer", "list", "sequential", "dict", "linear")
    logged_calls = ("function", "output_shape")

    _frozen: frozenset[str] = frozenset()
    """The names that the filter of eqx.partition leaves out. Its users keep it beside the model."""

    def start_case(self) -> None:
        self._frozen = frozenset()

    def module(self, probe: ModuleProbe) -> Any:
        fields = probe.parameters | dict(probe.children) | probe.buffers
        if not all(name.isidentifier() and not keyword.iskeyword(name) for name in fields):
            raise Unsupported("the name of a dataclass's field is an identifier", moot=True)
        return _class_with(*fields)(probe)

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return dict(children)
        modules = [child for _, child in children]
        return modules if kind == "list" else eqx.nn.Sequential(modules)

    def share(self, root: Any) -> Any:
        leaves = _leaves(root)
        first = {id(leaf): key for key, leaf in reversed(_arrays(root).items())}
        later = {key: first[id(x)] for key, x in leaves.items() if first.get(id(x), key) != key}
        return eqx.nn.Shared(root, partial(_at, [*later]), partial(_at, [*later.values()]))

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> Any:
        """eqx.tree_at(where, model, the edited list or dict)"""
        is_sequential = isinstance(container, eqx.nn.Sequential)
        members = list(container.layers) if is_sequential else container.copy()
        edit_in_place(members, action, key, child)
        if is_sequential:
            return eqx.tree_at(lambda each: each.layers, container, tuple(members))
        return members

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> Any:
        """eqx.tree_at(where, model, new)"""
        if old is None:
            raise Unsupported("eqx.tree_at is given a part, and not its name", moot=True)
        return eqx.tree_at(partial(reduce, _child, path), root, new)

    def own_value(self, module: Any, name: str) -> Any:
        held = getattr(module := _resolved(module), name)
        return module._memory.get(held) if isinstance(held, eqx.nn.StateIndex) else held

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        return self.own_value(module, name)

    def linear(self, in_features: int, out_features: int) -> Any:
        return eqx.nn.Linear(in_features, out_features, key=jax.random.key(0))

    def current_child(self, parent: Any, name: str, built: Any) -> Any:
        return _child(parent, name)

    def replace_child(self, parent: Any, name: str, child: Any) -> Any:
        if isinstance(parent, eqx.nn.Shared):
            raise Unsupported("a part of an eqx.nn.Shared is no model of its own", moot=True)
        if isinstance(child, eqx.nn.Sequential):  # What has changed is its tuple of layers.
            return eqx.tree_at(lambda each: _child(each, name).layers, parent, child.layers)
        return eqx.tree_at(partial(_child, name=name), parent, child)

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """module(input), and jax.vmap for a batch"""
        module = _resolved(module)
        if any(map(_is_linear, jax.tree.leaves(module, _is_linear))):
            for _ in input.shape[1:]:
                module = jax.vmap(module)
        return module(input)

    def named_parameters(self, module: Any) -> Listing:
        """jax.tree.leaves_with_path(eqx.filter(module, eqx.is_array))"""
        return list(_arrays(self._partition(module, frozenset())[0]).items())

    def _partition(self, module: Any, frozen: frozenset[str]) -> Any:
        def trains(key: str, leaf: Any) -> bool:
            return eqx.is_array(leaf) and frozen.isdisjoint(key.split(".")) and "_memory" not in key

        chosen = [trains(*each) for each in _leaves(module).items()]
        return eqx.partition(module, jax.tree.unflatten(jax.tree.structure(module), chosen))

    def freeze_named(self, module: Any, name: str, flag: bool) -> Any:
        """eqx.partition(module, filter_spec)"""
        self._frozen = self._frozen - {name} if flag else self._frozen | {name}
        return module

    def children(self, module: Any) -> Listing:
        """jax.tree.leaves_with_path(module, is_leaf=any other eqx.Module)"""
        if not isinstance(module, eqx.Module) or isinstance(module, eqx.nn.Shared):
            raise Unsupported("its lists and dicts are Python's own, and no modules", moot=True)
        found = _leaves(module, lambda each: each is not module and isinstance(each, eqx.Module))
        return [(key, each) for key, each in found.items() if callable(each)]

    def describe(self, module: Any) -> str:
        """repr(module)"""
        return repr(module)

    def state_dict(self, module: Any) -> Mapping[str, Any]:
        """jax.tree.leaves_with_path(eqx.filter(module, eqx.is_array))"""
        return _arrays(module)

    def set_parameter(self, module: Any, name: str, value: Any) -> Any:
        """eqx.tree_at(where, module, value)"""
        if name not in _arrays(module):
            raise Unsupported("eqx.tree_at is given a leaf, and not its name", moot=True)
        return _with_leaves(module, {name: value})

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> Any:
        """eqx.tree_at(where, module, values)"""
        if state.keys() != _arrays(module).keys():
            raise Unsupported("eqx.tree_at is given leaves, and has no keys to check", moot=True)
        return _with_leaves(module, state)

    def set_training(self, module: Any, flag: bool) -> Any:
        """eqx.nn.inference_mode(module, not flag)"""
        return eqx.nn.inference_mode(module, not flag)

    def training(self, module: Any) -> bool:
        """not module.inference"""
        if not hasattr(module := _resolved(module), "inference"):
            raise Unsupported("in equinox only a module that uses the mode has one", moot=True)
        return not module.inference

    def function(self, probe: FunctionProbe) -> Any:
        def apply(inputs: list[Any]) -> Any:
            return probe.forward(inputs)

        def forward(perturbed: list[bool], inputs: list[Any]) -> Any:
            output = probe.forward(inputs)
            return output, output

        def backward(output: Any, upstream: Any, perturbed: list[bool], inputs: list[Any]) -> Any:
            return probe.backward(inputs, output, upstream, perturbed)

        apply.__name__ = apply.__qualname__ = probe.name
        function = eqx.filter_custom_vjp(apply)
        function.def_fwd(forward)
        function.def_bwd(backward)
        return function

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """eqx.filter_custom_vjp"""
        return function(inputs)

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def differentiate(
        self, module: Any, loss: Callable[[Any, Any], Any], input: Any
    ) -> tuple[Any, Mapping[str, Any]]:
        """eqx.filter_grad, of the part that eqx.partition gives"""
        trained, rest = self._partition(module, self._frozen)
        of_both = eqx.filter_grad(lambda both: loss(eqx.combine(both[0], rest), both[1]))
        of_module, of_input = of_both((trained, input))
        return of_input, _arrays(of_module)

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """optax.sgd"""
        rule = optax.chain(optax.add_decayed_weights(weight_decay), optax.sgd(lr, momentum or None))
        return SimpleNamespace(rule=rule, state=rule.init(self._partition(module, self._frozen)[0]))

    def step(self, optimizer: Any, module: Any, gradients: Any) -> Any:
        """eqx.apply_updates(module, updates)"""
        parameters = self._partition(module, self._frozen)[0]
        as_tree = _with_leaves(parameters, gradients)
        updates, optimizer.state = optimizer.rule.update(as_tree, optimizer.state, parameters)
        return eqx.apply_updates(module, updates)

    def save(self, module: Any, path: str) -> None:
        """eqx.tree_serialise_leaves(path, module)"""
        eqx.tree_serialise_leaves(path, module)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """eqx.tree_deserialise_leaves(path, module)"""
        refuse_options(rename, ignore)
        return eqx.tree_deserialise_leaves(path, module)
