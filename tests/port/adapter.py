from conformance.adapters import PackageAdapter
from tests.port import lattice


class LatticeAdapter(PackageAdapter):
    package = lattice
    names = {  # noqa: RUF012
        "Module": "Block",
        "Sequential": "Chain",
        "Tape": "Recorder",
        "CustomFunction": "Operation",
        "forward": "apply",
        "load_state_dict": "restore",
        "named_modules": "descendants",
        "var_no_grad": "constant",
        "value": "grid",
    }
    errors = {  # noqa: RUF012
        lattice.BadRequest: "InvalidArgument",
        lattice.BadSize: "Shape",
        lattice.HalfDone: "PartialUpdate",
    }

    def from_numpy(self, array):
        return lattice.Grid(array)

    def to_numpy(self, tensor):
        return tensor.cells
