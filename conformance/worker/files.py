"""The operations on files."""

import sys

from conformance.adapters.errors import Unsupported
from conformance.protocol import operations as ops
from conformance.protocol.messages import LoadReport
from conformance.worker import observing
from conformance.worker.building import Workbench
from conformance.worker.serving import serves
from conformance.worker.tensors import native


@serves("save")
def save(bench: Workbench, request: ops.Save) -> None:
    bench.adapter.save(bench.modules[request.node], request.path)


@serves("save_new")
def save_new(bench: Workbench, request: ops.SaveNew) -> None:
    bench.adapter.save_new(bench.modules[request.node], request.path)


@serves("save")
def save_twin(bench: Workbench, request: ops.SaveTwin) -> None:
    adapter, apart = bench.adapter, Workbench(bench.adapter)
    apart.build(request.blueprint)
    if request.state is not None:
        state = {key: native(adapter, value) for key, value in request.state}
        apart.change(0, adapter.load_state_dict, state)
    adapter.save(apart.modules[0], request.path)


@serves("save")
def save_short(bench: Workbench, request: ops.SaveShort) -> None:
    if sys.platform == "win32":
        raise Unsupported("Windows cannot limit the size of a process's files")
    import resource

    # Python ignores SIGXFSZ, so a write beyond the limit fails, as it would on a full disk.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (request.room, limits[1]))
    try:
        bench.adapter.save(bench.modules[0], request.path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@serves("load")
def load(bench: Workbench, request: ops.Load) -> LoadReport | None:
    options = request.rename, list(request.ignore)
    return observing.load_report(
        bench.change(request.node, bench.adapter.load, request.path, *options)
    )
