"""Every operation, once: a class whose fields are its arguments, and whose parameter is its value.

The suite sends these, the worker reads them, and docs/protocol.schema.json is made from them.
"""

import re
from typing import Any, ClassVar, Generic, Literal, TypeVar, get_args

import msgspec
from msgspec import UNSET, UnsetType

from conformance.protocol.attributes import Item, Whereabouts
from conformance.protocol.blueprint import Blueprint, Faults
from conformance.protocol.messages import (
    ForwardBackward,
    GraphResult,
    LoadReport,
    Members,
    NodeState,
    RunResult,
)
from conformance.protocol.program import Function, Step
from conformance.protocol.tensor import Tensor

Value = TypeVar("Value")
Named = list[tuple[str, Tensor]]
Listed = list[tuple[str, int | None]]
Action = Literal["append", "insert", "put", "delete", "discard", "pop", "move_to_end"]

OPERATIONS: dict[str, type["Operation[Any]"]] = {}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class Operation(
    msgspec.Struct, Generic[Value], frozen=True, kw_only=True, tag_field="op", tag=_snake_case
):
    """An argument that protocol 1 first lacked is unset unless the handshake has its feature."""

    op: ClassVar[str]
    value_type: ClassVar[Any]
    """`object` where the suite ignores the value."""

    id: int = 0
    packed: bool | UnsetType = UNSET
    route: str | UnsetType = UNSET

    def __init_subclass__(cls) -> None:
        cls.op = _snake_case(cls.__name__)
        (cls.value_type,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]
        OPERATIONS[cls.op] = cls


# Building and looking


class Build(Operation[object], frozen=True):
    """Builds every node, in place of the modules of the last case."""

    blueprint: Blueprint


class Inspect(Operation[list[NodeState]], frozen=True):
    """Reads the probes' fields directly, not through the methods under test."""


class HeldState(Operation[Named], frozen=True):
    """Reads the held state."""


class OverwriteHeld(Operation[object], frozen=True):
    """Writes -777 to each element of the held tensors, as far as a user could."""


# The methods of Module


class NamedParameters(Operation[Named], frozen=True):
    """Calls the method."""

    node: int = 0


class SetParameter(Operation[object], frozen=True):
    """Calls the method."""

    name: str
    value: Tensor
    node: int = 0


class StateDict(Operation[Named], frozen=True):
    """Calls the method. The result, uncopied, becomes the held state."""

    node: int = 0


class LoadStateDict(Operation[object], frozen=True):
    """Loads `state`, or the held state if that is null. With `hold`, `state` becomes held."""

    state: Named | None
    faults: Faults = ()
    hold: bool = False
    node: int = 0


class SetTraining(Operation[object], frozen=True):
    """Calls the method."""

    flag: bool
    node: int = 0


class Training(Operation[bool], frozen=True):
    """Calls the method."""

    node: int = 0


class SetRequiresGrad(Operation[object], frozen=True):
    """Calls the method."""

    flag: bool | str
    """Text only with the feature `any_flag`."""
    faults: Faults = ()
    node: int = 0


class FreezeNamed(Operation[object], frozen=True):
    """Freezes, or with a true `flag` unfreezes, each parameter that has `name` in its path."""

    name: str
    flag: bool
    node: int = 0


class FlaggedLinear(Operation[object], frozen=True):
    """Makes a linear layer that has no parent anew, and gives its constructor this flag."""

    flag: bool | str
    node: int = 0


class LazyLinear(Operation[object], frozen=True):
    """Makes such a layer anew, as one that makes its tensors when it gets its first input."""

    node: int = 0


class Freeze(Operation[object], frozen=True):
    """Calls the method."""

    faults: Faults = ()
    node: int = 0


class RequiresGrad(Operation[bool], frozen=True):
    """Calls the method."""

    node: int = 0


class Children(Operation[Listed], frozen=True):
    """Calls the method, and gives each module as its node's number."""

    node: int = 0


class ChildrenMut(Operation[Listed], frozen=True):
    """Calls the method, and gives each module as its node's number."""

    node: int = 0


class NamedModules(Operation[Listed], frozen=True):
    """Calls the method, and gives each module as its node's number."""

    node: int = 0


class ParameterCount(Operation[str], frozen=True):
    """Calls the method, and gives decimal digits: JSON readers differ above 2**53."""

    node: int = 0


class TypeName(Operation[str], frozen=True):
    """Calls the method."""

    node: int = 0


class Describe(Operation[object], frozen=True):
    """Prints the module to a string."""

    node: int = 0


class Insert(Operation[object], frozen=True):
    """Puts the node `child` in a dict under `name`, or appends it to a list or a sequential."""

    name: str
    child: int
    node: int = 0


class Edit(Operation[object], frozen=True):
    """Edits a container as a list or a dict is edited. `child` is the node that comes in."""

    action: Action
    key: int | str = 0
    child: int | None = None
    node: int = 0


class Replace(Operation[object], frozen=True):
    """Puts the node `new` at a path below the root. `old` is the node that is there, if any."""

    path: list[int | str]
    old: int | None
    new: int


class Cast(Operation[object], frozen=True):
    """Changes the module's floating-point type."""

    dtype: str
    node: int = 0


class ForwardInMode(Operation[Tensor], frozen=True):
    """Runs the module in a mode that is an argument of the call."""

    input: Tensor
    training: bool
    faults: Faults = ()
    node: int = 0


class Forward(Operation[Tensor], frozen=True):
    """Calls forward on a new tape, with `input` as an untracked leaf."""

    input: Tensor
    faults: Faults = ()
    node: int = 0


class Gradients(Operation[ForwardBackward], frozen=True):
    """Runs the module on a tracked leaf, and takes the gradients of sum(output * weights).

    After the forward, `flag_between` goes to set_requires_grad, and `again` runs it once more.
    """

    input: Tensor
    flag_between: bool | None = None
    again: bool = False
    node: int = 0
    weights: Tensor | UnsetType = UNSET


# Training


class Optimizer(Operation[object], frozen=True):
    """Makes an SGD optimizer for the root, in place of any earlier one."""

    lr: float
    momentum: float = 0
    weight_decay: float = 0


class Train(Operation[object], frozen=True):
    """Takes gradients as `gradients` does, freezes the node `freezing` if any, and steps."""

    input: Tensor
    weights: Tensor
    freezing: int | None = None


class Copy(Operation[object], frozen=True):
    """Copies the root. The copy's modules take the nodes' numbers, and the originals are kept."""

    how: Literal["deepcopy", "pickle"]


class Swap(Operation[object], frozen=True):
    """Exchanges the modules that have the nodes' numbers with those that are kept."""


# Tapes


class Run(Operation[RunResult], frozen=True):
    """Runs programs of steps. Several run on a thread each, and share the function objects."""

    functions: list[Function]
    programs: list[list[Step]]


class RunGraph(Operation[GraphResult], frozen=True):
    """In place of `run`, where there is no tape: the last step's value, and its gradients."""

    functions: list[Function]
    steps: list[Step]
    differentiate: bool


# Files


class Save(Operation[object], frozen=True):
    """Writes the module's state to a file."""

    path: str
    node: int = 0


class SaveNew(Operation[object], frozen=True):
    """Saves with the option not to overwrite."""

    path: str
    node: int = 0


class SaveTwin(Operation[object], frozen=True):
    """Builds another model, loads `state` into it unless that is null, and saves it.

    The modules of the case stay as they are.
    """

    blueprint: Blueprint
    path: str
    state: Named | None = None


class SaveShort(Operation[object], frozen=True):
    """Saves as on a disk that is full: no file can grow beyond `room` bytes."""

    path: str
    room: int


class Load(Operation[LoadReport | None], frozen=True):
    """Loads a file, with SPEC.md's options, and gives the loader's report if it has one."""

    path: str
    rename: dict[str, str] = {}
    ignore: tuple[str, ...] = ()
    faults: Faults = ()
    node: int = 0


# Types


class IsModule(Operation[bool], frozen=True):
    """Tells whether the type that SPEC.md gives this name is a Module."""

    name: str


class Interface(Operation[Members], frozen=True):
    """Lists a type's public names, and those that an implementer must write."""

    of: Literal["Module", "CustomFunction"]
    required: list[str]
    provided: list[str]


# Python's object model


class Assign(Operation[object], frozen=True):
    """Assigns an item to a layer's attribute."""

    name: str
    item: Item
    node: int = 0


class Register(Operation[object], frozen=True):
    """Registers an item by the explicit call for its kind."""

    name: str
    item: Item
    node: int = 0


class Declare(Operation[object], frozen=True):
    """Gives a module a class of its own, whose body has `name = None`.

    With `method`, it has a method of that name instead, which gives back its last argument.
    """

    name: str
    method: bool = False
    node: int = 0


class Override(Operation[object], frozen=True):
    """Gives a module a subclass with a `method` that fails, or one that inherits that method."""

    method: str
    home: Literal["class", "base", "mixin"]
    node: int = 0


class Delete(Operation[object], frozen=True):
    """Deletes a layer's attribute."""

    name: str
    node: int = 0


class AddToAttribute(Operation[object], frozen=True):
    """Puts an item in the innermost plain container under a layer's attribute."""

    name: str
    item: Item
    node: int = 0


class EditAttribute(Operation[object], frozen=True):
    """Edits the collection under a layer's attribute."""

    name: str
    action: Action
    key: int | str
    item: Item
    node: int = 0


class Attribute(Operation[Whereabouts], frozen=True):
    """Tells where a layer keeps an attribute, and whether it reads back."""

    name: str
    node: int = 0


class Construct(Operation[tuple[list[int], dict[str, int]] | None], frozen=True):
    """Makes a layer with a mixin after it, and gives what the mixin's __init__ got, if called."""

    cooperative: bool = False
    arguments: list[int] = []
    keywords: dict[str, int] = {}
    early: Item | None = None
