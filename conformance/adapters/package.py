"""The adapter for any package that has the interface in SPEC.md."""

import importlib
import importlib.metadata
import inspect
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from conformance.adapters.copying import copy_of, importable
from conformance.adapters.editing import assign_at, edit_in_place
from conformance.adapters.errors import Malformed, Unsupported
from conformance.adapters.handwritten import METHODS_BY_KIND, Holdings, Overriding
from conformance.adapters.interface import Adapter, ErrorKind, ErrorPattern, Hook, Listing
from conformance.adapters.probes import FunctionProbe, ModuleProbe
from conformance.adapters.traits import with_trait

_OPTIONAL = {"Layer", "Parameter", "Linear", "BatchNorm1d", "save", "load", "optim", "predict"}
_ERROR_KINDS: tuple[ErrorKind, ...] = ("InvalidArgument", "Shape", "PartialUpdate")
_REGISTERING = {
    "module": "add_module",
    "parameter": "register_parameter",
    "buffer": "register_buffer",
}


class Waiving(Adapter):
    lenient = ("load",)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """load(module, path, ignore=[""])"""
        try:
            return super().load(module, path, rename, [*ignore, ""])
        except Malformed as lack:  # That is for the clauses on waivers to report.
            reason = str(lack)
        raise Unsupported(f"its load has no such route: {reason}")


class PackageAdapter(Adapter):
    """A port sets `package`, and overrides `from_numpy`, `to_numpy`, `names` and `errors`."""

    package: str | ModuleType = ""
    declares_output_shape = True
    takes_any_flag = True
    routes: Mapping[str, type[Adapter]] = {"lenient": Waiving}
    names: Mapping[str, str] = {}
    """The port's own name for any class, function, method or attribute of SPEC.md."""

    def __init__(self, package: str | ModuleType | None = None) -> None:
        chosen = package or self.package
        if not chosen:
            raise TypeError(f"{type(self).__name__} must set `package` to the package under test")
        self._package = importlib.import_module(chosen) if isinstance(chosen, str) else chosen
        self.takes_any_flag &= type(self).set_requires_grad is PackageAdapter.set_requires_grad
        self._classes: dict[tuple[str, str | None], Any] = {}
        self.name = self.name or self._package.__name__
        if self.version == Adapter.version:
            self.version = _version_of(self._package)
        found: dict[ErrorPattern, ErrorKind] = {
            error: kind
            for kind in _ERROR_KINDS
            if (error := getattr(self._package, self.native_name(f"{kind}Error"), None))
        }
        self.errors = {**found, **self.errors}

    def native_name(self, name: str) -> str:
        return self.names.get(name, name)

    def class_named(self, name: str) -> Any:
        """the package's own classes"""
        if name in _OPTIONAL and not hasattr(self._package, self.native_name(name)):
            raise Unsupported(f"{self.name} has no `{self.native_name(name)}`")
        return self._get(self._package, name)

    def _get(self, owner: Any, name: str) -> Any:
        try:
            return getattr(owner, self.native_name(name))
        except AttributeError:
            label = self.name if owner is self._package else type(owner).__name__
            raise Malformed(f"{label} has no `{self.native_name(name)}`") from None

    def _call(self, owner: Any, name: str, *arguments: Any) -> Any:
        method = self._get(owner, name)
        if not callable(method):
            raise Malformed(f"`{self.native_name(name)}` of {type(owner).__name__} is no method")
        return invoke(method, *arguments)

    def _make(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        return invoke(self.class_named(name), *arguments, **keywords)

    def _subclass(self, kind: str, trait: str | None = None) -> Any:
        if (kind, trait) not in self._classes:
            bases = {"layer": "Layer", "function": "CustomFunction"}
            base = self.class_named(bases.get(kind, "Module"))
            methods = Overriding if trait == "overriding" else METHODS_BY_KIND[kind]
            members: dict[str, Any] = {"__slots__": ()} if kind == "fieldless" else {}
            for name in dir(methods):
                if not name.startswith("_"):
                    members[self.native_name(name)] = getattr(methods, name)
            subclass = type(base)(kind.capitalize(), (base,), members)
            self._classes[kind, trait] = importable(with_trait(subclass, trait), f"{kind}_{trait}")
        return self._classes[kind, trait]

    def _is_layer(self, module: Any) -> bool:
        return any(k == "layer" and isinstance(module, c) for (k, _), c in self._classes.items())

    def module(self, probe: ModuleProbe) -> Any:
        module = self._subclass(probe.kind, probe.trait)()
        if probe.kind not in ("bare", "fieldless"):
            module.held = Holdings(self, probe)
        if probe.kind == "layer":
            for name, parameter in probe.parameters.items():
                setattr(module, name, parameter)
            for name, tensor in probe.buffers.items():
                self.register(module, "buffer", name, tensor)
            if probe.frozen:
                self.set_requires_grad(module, False)
        return module

    def container(self, kind: str, children: Listing) -> Any:
        if kind == "dict":
            return self._make("ModuleDict", list(children))
        modules = (child for _, child in children)
        if kind == "list":
            return self._make("ModuleList", modules)
        return self._make("Sequential", *modules)

    def add_child(self, parent: Any, name: str, child: Any) -> None:
        """container[name] = child, or container.append(child)"""
        if self._is_layer(parent):
            setattr(parent, name, child)
        elif type(parent) in self._classes.values():
            return  # A hand-written module reads its children from its probe.
        elif isinstance(parent, self.class_named("ModuleDict")):
            self._call(parent, "__setitem__", name, child)
        else:
            self._call(parent, "append", child)

    def edit(self, container: Any, action: str, key: int | str, child: Any) -> None:
        """the methods of a list or a dict"""
        edit_in_place(container, action, key, child)

    def replace(self, root: Any, path: list[int | str], old: Any, new: Any) -> None:
        """root.a[0].b = new"""
        assign_at(root, path, old, new, lambda holder: not self._is_layer(holder))

    def hooked(self, inner: Any, hook: Hook) -> Any:
        def observe(context: Any) -> str:
            fields = ("input_shape", "output_shape", "output_value")
            hook(*(self._get(context, field) for field in fields))
            return "not an output"

        return self._make("ForwardHooked", inner, observe)

    def linear(self, in_features: int, out_features: int) -> Any:
        return self._make("Linear", in_features, out_features)

    def batchnorm(self, features: int) -> Any:
        return self._make("BatchNorm1d", features)

    def own_value(self, module: Any, name: str) -> Any:
        if not self._is_layer(module):
            return module.held.tensors[name]
        item = self._get(module, name)
        return self._get(item, "value") if isinstance(item, self.class_named("Parameter")) else item

    def own_flag(self, module: Any, names: Sequence[str]) -> Any:
        if self._is_layer(module):
            return self.requires_grad(module)
        return module.held.flag if hasattr(module, "held") else None

    def parameter_var(self, module: Any, tape: Any, name: str) -> Any:
        if self._is_layer(module):
            return self.leaf(tape, self._get(module, name), True)
        return self.leaf(tape, module.held.tensors[name], module.held.flag)

    def forward(self, module: Any, tape: Any, input: Any) -> Any:
        """module.forward(tape, input)"""
        return self._call(module, "forward", tape, input)

    def forward_in_mode(self, module: Any, input: Any, training: bool) -> Any:
        """predict(module, input)"""
        if training:
            raise Unsupported("predict always evaluates", moot=True)
        return self._make("predict", module, input)

    def named_parameters(self, module: Any) -> Any:
        """module.named_parameters()"""
        return self._call(module, "named_parameters")

    def set_parameter(self, module: Any, name: str, value: Any) -> None:
        """module.set_parameter(name, value)"""
        self._call(module, "set_parameter", name, value)

    def state_dict(self, module: Any) -> Any:
        """module.state_dict()"""
        return self._call(module, "state_dict")

    def load_state_dict(self, module: Any, state: Mapping[str, Any]) -> None:
        """module.load_state_dict(state)"""
        self._call(module, "load_state_dict", state)

    def set_training(self, module: Any, flag: bool) -> None:
        """module.set_training(flag)"""
        self._call(module, "set_training", flag)

    def training(self, module: Any) -> Any:
        """module.training()"""
        return self._call(module, "training")

    def set_requires_grad(self, module: Any, flag: bool) -> None:
        """module.set_requires_grad(flag)"""
        self._call(module, "set_requires_grad", flag)

    def freeze(self, module: Any) -> None:
        """module.freeze()"""
        self._call(module, "freeze")

    def freeze_named(self, module: Any, name: str, flag: bool) -> None:
        """set_requires_grad(flag) of each of module.named_modules() that has the name"""
        if any(key.rpartition(".")[2] == name for key, _ in self.named_parameters(module)):
            raise Unsupported("a layer has one flag for all of its parameters", moot=True)
        for path, each in self.named_modules(module):
            if path.rpartition(".")[2] == name:
                self.set_requires_grad(each, flag)

    def requires_grad(self, module: Any) -> Any:
        """module.requires_grad()"""
        return self._call(module, "requires_grad")

    def children(self, module: Any) -> Any:
        """module.children()"""
        return self._call(module, "children")

    def children_mut(self, module: Any) -> Any:
        """module.children_mut()"""
        return self._call(module, "children_mut")

    def named_modules(self, module: Any) -> Any:
        """module.named_modules()"""
        return self._call(module, "named_modules")

    def parameter_count(self, module: Any) -> Any:
        """module.parameter_count()"""
        return self._call(module, "parameter_count")

    def type_name(self, module: Any) -> Any:
        """module.type_name()"""
        return self._call(module, "type_name")

    def describe(self, module: Any) -> str:
        """repr(module), and summary(module) if there is one"""
        summary = getattr(self._package, self.native_name("summary"), repr)
        return repr(module) + str(summary(module))

    def new_tape(self) -> Any:
        return self._make("Tape")

    def leaf(self, tape: Any, tensor: Any, tracked: bool) -> Any:
        """tape.var(tensor) or tape.var_no_grad(tensor)"""
        return self._call(tape, "var" if tracked else "var_no_grad", tensor)

    def add(self, a: Any, b: Any) -> Any:
        """a + b"""
        return self._call(a, "__add__", b)

    def multiply(self, a: Any, b: Any) -> Any:
        """a * b"""
        return self._call(a, "__mul__", b)

    def sum(self, var: Any) -> Any:
        """var.sum()"""
        return self._call(var, "sum")

    def value(self, var: Any) -> Any:
        """var.value"""
        return self._get(var, "value")

    def tracked(self, var: Any) -> Any:
        """var.requires_grad"""
        return self._get(var, "requires_grad")

    def is_tape_value(self, argument: Any) -> bool:
        return isinstance(argument, self.class_named("Var"))

    def function(self, probe: FunctionProbe) -> Any:
        function = self._subclass("function")()
        function.probe = probe
        return function

    def custom(self, tape: Any, function: Any, inputs: list[Any]) -> Any:
        """tape.custom(function, inputs)"""
        return self._call(tape, "custom", function, inputs)

    def backward(self, tape: Any, loss: Any) -> Any:
        """tape.backward(loss)"""
        return self._call(tape, "backward", loss)

    def accumulate(self, tape: Any, loss: Any, gradients: Any) -> None:
        """tape.backward_accumulate(loss, gradients)"""
        self._call(tape, "backward_accumulate", loss, gradients)

    def gradient(self, gradients: Any, var: Any) -> Any:
        """gradients.get(var)"""
        return self._call(gradients, "get", var)

    def gradients_by_name(self, gradients: Any, module: Any) -> Any:
        """gradients.by_name(module)"""
        return self._call(gradients, "by_name", module)

    def reset(self, tape: Any) -> None:
        """tape.reset()"""
        self._call(tape, "reset")

    def optimizer(self, module: Any, lr: float, momentum: float, weight_decay: float) -> Any:
        """optim.SGD(module, lr=lr, momentum=momentum, weight_decay=weight_decay)"""
        sgd = self._get(self.class_named("optim"), "SGD")
        extras = {"momentum": momentum, "weight_decay": weight_decay}
        return invoke(sgd, module, lr=lr, **{name: x for name, x in extras.items() if x})

    def step(self, optimizer: Any, module: Any, gradients: Any) -> None:
        """optimizer.step(gradients)"""
        self._call(optimizer, "step", gradients)

    def copy(self, module: Any, how: str) -> Any:
        """copy.deepcopy(module), or pickle.loads(pickle.dumps(module))"""
        return copy_of(module, how)

    def parameter(self, tensor: Any) -> Any:
        """layer.name = item"""
        return self._make("Parameter", tensor)

    def register(self, layer: Any, kind: str, name: str, item: Any) -> None:
        """layer.add_module, register_parameter or register_buffer"""
        self._call(layer, _REGISTERING[kind], name, item)

    def save(self, module: Any, path: str) -> None:
        """save(module, path)"""
        self._make("save", module, path)

    def load(self, module: Any, path: str, rename: dict[str, str], ignore: list[str]) -> Any:
        """load(module, path, rename=rename, ignore=ignore)"""
        options = {"rename": rename, "ignore": ignore}
        return self._make("load", module, path, **{name: x for name, x in options.items() if x})


def invoke(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """A call that the signature doesn't allow is no refusal."""
    try:
        return function(*arguments, **keywords)
    except TypeError as error:
        if not _takes(function, arguments, keywords):
            raise Malformed(f"its signature is another: {error}") from None
        raise


def _takes(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # A compiled function may have no signature.
    return True


def _version_of(package: ModuleType) -> str:
    if hasattr(package, "__version__"):
        return str(package.__version__)
    top_level = package.__name__.partition(".")[0]
    for distribution in importlib.metadata.packages_distributions().get(top_level, []):
        return importlib.metadata.version(distribution)
    return Adapter.version
