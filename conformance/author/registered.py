"""`author.registered`: what the object holds, set against what it lists."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from conformance.author import graph
from conformance.author.result import Finding, NotJudged, counted, joined, quoted
from conformance.author.tracing import code_of
from conformance.author.trial import ModuleTrial, Node, holdings


def registered(trial: ModuleTrial) -> Iterator[Finding]:
    tracked = _tracked_arrays(trial)
    at_root = {id(tensor) for _, tensor in trial.root.parameters}
    explained = False
    for node in trial.nodes.values():
        for name, value in holdings(node.module):
            if finding := _strays(trial, node, name, value, tracked):
                explained = True
                yield finding
        yield from _omitted_children(trial, node, at_root)
    refusing = [node for node in trial.nodes.values() if "named_parameters" in node.errors]
    if refusing and not explained:
        yield Finding(
            refusing[-1].path,
            f"raised {quoted(refusing[-1].errors['named_parameters'])} in named_parameters",
            "nothing in it can be trained or saved",
            "mend what that error names",
        )


def _tracked_arrays(trial: ModuleTrial) -> dict[int, Any]:
    """A plain array is a parameter if a forward asks for its gradient."""
    found: dict[int, Any] = {}
    for training in (True, False) if trial.framework.tracks_plain_arrays else ():
        with suppress(NotJudged):
            found |= {
                id(each): each for each in trial.framework.tracked_arrays(trial.run(training))
            }
        trial.reset()
    return found


def _strays(
    trial: ModuleTrial, node: Node, name: str, value: Any, tracked: dict[int, Any]
) -> Finding | None:
    framework = trial.framework

    def tensor_of(item: Any) -> Any:
        return item if id(item) in tracked else framework.parameter_in(item)

    def ends_search(item: object) -> bool:
        is_end = isinstance(item, framework.module) or framework.is_reference(item)
        return is_end or tensor_of(item) is not None

    held = [item for _, item in graph.find("", value, ends_search)]
    is_plain = isinstance(value, (dict, *graph.SEQUENCES))
    if not is_plain and any(item is trial.model for item in held):
        return None  # A back-reference to a trainer or the like, which owns the model.
    layers = 0
    tensors: dict[int, Any] = {}
    for item in held:
        if isinstance(item, framework.module):
            below = {} if id(item) in trial.nodes else trial.survey(item)
            unlisted = [each for key, each in below.items() if key not in trial.nodes]
            if id(trial.model) not in below and any(_matters(trial, n) for n in unlisted):
                layers += 1
                tensors |= {id(each): each for _, each in below[id(item)].parameters}
        elif (tensor := tensor_of(item)) is not None and not _is_unknowable(trial, node, name):
            tensors[id(tensor)] = tensor
    lost = [tensor for key, tensor in tensors.items() if key not in trial.listed]
    if not layers and not lost:
        return None
    size = counted(sum(math.prod(trial.framework.shape(tensor)) for tensor in lost), "parameter")
    if not layers:
        consequence = f"{size} will not be trained or saved"
    elif lost:
        consequence = f"{counted(layers, 'layer')} with {size} will not be trained or saved"
    else:
        consequence = f"walks, modes and freezes will pass over {counted(layers, 'layer')}"
    problem, repair = _diagnose(trial, node, value, bool(layers))
    return Finding(joined(node.path, name), problem, consequence, repair)


def _matters(trial: ModuleTrial, node: Node) -> bool:
    """Whether anything is lost when walks pass over the module. An activation loses nothing."""
    has_buffers = any(
        each is not None for each in graph.attributes(node.module).get("_buffers", {}).values()
    )
    has_parameters = any(id(tensor) not in trial.listed for _, tensor in node.parameters)
    return bool(node.errors) or has_buffers or has_parameters or heeds_mode(trial, node.module)


def heeds_mode(trial: ModuleTrial, module: Any) -> bool:
    """Whether the code of the module's own classes reads the mode, or reacts to a switch."""
    framework = trial.framework
    if trial.is_users(module, framework.mode_setter):
        return True
    # The library's own base classes read it only to keep it.
    own = [cls for cls in type(module).__mro__ if cls not in framework.base_classes]
    members = [getattr(each, "fget", each) for cls in own for each in vars(cls).values()]
    codes = [code_of(each) for each in members if inspect.isfunction(each)]
    getter = trial.adapter.native_name("training")
    while codes:
        if code := codes.pop():
            if any(name.lstrip("_") == getter for name in code.co_names):
                return True
            codes += filter(inspect.iscode, code.co_consts)
    return False


def _is_unknowable(trial: ModuleTrial, node: Node, name: str) -> bool:
    """Whether a listing that raised might have had this attribute's parameters in it."""
    if "named_parameters" not in node.errors:
        return False
    if trial.framework.registers(node.module):
        return name not in graph.attributes(node.module)
    return trial.framework.overrides(node.module, "named_parameters")


def _diagnose(trial: ModuleTrial, node: Node, value: Any, has_layers: bool) -> tuple[str, str]:
    framework = trial.framework
    kind = type(value).__name__
    if not framework.registers(node.module):
        methods = (
            "children, children_mut and named_parameters" if has_layers else "named_parameters"
        )
        missing = "children" if has_layers else "named_parameters"
        return f"is left out of {missing}", f"list it in {methods}"
    if isinstance(value, framework.module):
        repair = f"assign it as an ordinary attribute, or hold it in {framework.reference_holder}"
        return "is not among the children", repair
    if framework.is_tensor(value) or framework.parameter_in(value) is not None:
        return "is not a registered parameter", "assign a Parameter, made last, to the attribute"
    if not has_layers:
        return f"is a plain {kind}", "give each Parameter an attribute, or use register_parameter"
    if isinstance(value, graph.SEQUENCES):
        return f"is a plain {kind}", "use ModuleList"
    if isinstance(value, Mapping):
        return f"is a plain {kind}", "use ModuleDict"
    return f"is a {kind}, which is no module", "make it one, or assign its layers to attributes"


def _omitted_children(trial: ModuleTrial, node: Node, at_root: set[int]) -> Iterator[Finding]:
    """Children whose parameters their parent doesn't pass on."""
    if "named_parameters" in node.errors:
        return
    listed = {key for name, tensor in node.parameters for key in (name, id(tensor))}
    for prefix, child in node.children:
        lost = [
            tensor
            for name, tensor in (
                trial.nodes[id(child)].parameters if id(child) in trial.nodes else ()
            )
            if id(tensor) not in at_root and listed.isdisjoint((f"{prefix}.{name}", id(tensor)))
        ]
        if lost:
            size = counted(
                sum(math.prod(trial.framework.shape(tensor)) for tensor in lost), "parameter"
            )
            yield Finding(
                joined(node.path, prefix),
                "is a child that its parent's named_parameters leaves out, in whole or in part",
                f"{size} will not be trained",
                f"list each of its parameters under `{prefix}.`",
            )
