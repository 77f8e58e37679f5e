"""The lines of the conversation: the subject's handshake, and its replies."""

from typing import Any, Literal

import msgspec

from conformance.protocol.abilities import Abilities
from conformance.protocol.blueprint import ProbeCall
from conformance.protocol.program import FunctionCall
from conformance.protocol.tensor import Tensor

PROTOCOL_VERSION = 1
MAX_LINE_BYTES = 64 * 2**20
SAFETENSORS = ".safetensors"

Feature = Literal[
    "packed",  # reads tensors in the packed form
    "dtypes",  # makes tensors of other dtypes than float32
    "weights",  # takes the gradients of a weighted sum
    "relaying",  # builds a node with that trait
    "echoing",  # runs a function that gives its arguments back
    "any_flag",  # passes a flag on as it is, even one that is no bool
    "slow",  # compiles its kernels or is slow to write files, so a default run is thinner
    "claims_interface",  # has SPEC.md's interface itself, so it may refuse no sound case
]


class Route(msgspec.Struct, frozen=True, omit_defaults=True):
    """Another documented way to do some operations. What it leaves out is as in the handshake."""

    operations: dict[str, str]
    """Those that it does in its own way, with the native calls."""
    abilities: Abilities | None = None
    features: list[str] | None = None
    file_suffix: str | None = None


class Handshake(msgspec.Struct, frozen=True):
    """The first line that a subject prints."""

    protocol: int
    name: str
    version: str
    operations: dict[str, str]
    """Each operation and step that is supported, with the native call that it makes."""
    abilities: Abilities
    unsupported: dict[str, str] = {}
    """Why an operation is not, where there is more to say than that it has no call."""
    notes: dict[str, str] = {}
    """By clause id, where the implementation documents a difference as intended."""
    features: list[str] = []
    """What it does beyond the least that the protocol asks: see Feature."""
    file_suffix: str = SAFETENSORS
    """Any other says that its guide loads from files of its own format, which `save_twin` makes."""
    code_of: dict[str, str] = {}
    """By clause id or by area, the library whose code is judged, where that is another one."""
    routes: dict[str, Route] = {}
    """By name. A request that names none takes the default route."""
    caution: str = ""
    """One line for whoever reads the verdicts, such as that the release is too old."""

    def on(self, name: str) -> "Handshake":
        """The subject as it is on one of its routes. No name is the default one."""
        if not name:
            return self
        route = self.routes[name]
        own = {k: v for k, v in msgspec.structs.asdict(route).items() if v is not None}
        own["operations"] = self.operations | route.operations
        return msgspec.structs.replace(self, **own)


class LoadReport(msgspec.Struct, frozen=True):
    applied: list[str]
    skipped: list[str]
    missing: list[str]
    unused: list[str]
    errors: list[str]


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a request, or one step of a program, ended."""

    status: Literal["ok", "refused", "unsupported", "crashed", "malformed", "skipped", "error"]
    value: Any = None
    message: str = ""
    kind: str = ""
    partial: bool | None = False
    """Whether a refusal says partly applied. Null if nothing tells its kind, or this."""
    report: LoadReport | None = None
    warnings: tuple[str, ...] = ()
    """What the implementation warned of. A failure that comes with a warning is not silent."""


class Reply(Outcome, frozen=True, omit_defaults=True, kw_only=True):
    id: int
    log: tuple[ProbeCall, ...] = ()
    function_log: tuple[FunctionCall, ...] = ()
    """Of run_graph, whatever its status."""


class NodeState(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a probe holds, read directly and not through the methods under test."""

    values: dict[str, Tensor] = {}
    flag: bool | None = None


class ForwardBackward(msgspec.Struct, frozen=True):
    """A forward and a backward pass through a module, with a sum of the output as the loss."""

    output: Tensor
    input_gradient: Tensor | None
    gradients: dict[str, Tensor | None]
    """By listed name. A parameter with no gradient is absent or None, never zeros."""


class RunResult(msgspec.Struct, frozen=True):
    outcomes: list[list[Outcome]]
    """For each program, for each step."""
    log: list[FunctionCall] = []


class GraphResult(msgspec.Struct, frozen=True):
    output: Tensor
    """The value of the last step."""
    gradients: list[Tensor | None] = []
    """For each tracked leaf, in order."""


class Members(msgspec.Struct, frozen=True):
    public: list[str]
    required: list[str]
