"""Extension modules."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def build(write):
    include = sysconfig.get_paths()["include"]
    if not shutil.which("cc") or not Path(include, "Python.h").exists():
        pytest.skip("needs a C compiler and Python's headers")
    link = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    command = ["cc", "-shared", "-fPIC", *link, f"-I{include}", str(HERE / "native.c")]
    return lambda *options: subprocess.run([*command, *options, "-o", "native.so"], check=True)


def test_a_compiled_module(build, surface):
    build()
    assert "no signature can be read for native.opaque," in surface("pin", "native", "api.txt")[1]
    assert surface("check", "native", "api.txt")[0] == 0
    build("-DSECOND")
    assert surface("check", "native", "api.txt")[1].splitlines()[:6] == [
        "breaks callers: native.Counter.__init__: parameter `start` is now required",
        "breaks callers: native.Counter.count: has no setter any more",
        "breaks callers: native.LIMIT: was 1 and is now 2",
        "breaks callers: native.bound: parameter `arg0` was int and is now str",
        "breaks callers: native.scale: parameter `factor` was removed",
        "breaks implementers: native.Counter: is now final",
    ]


def test_a_signature_that_can_be_read_at_last_breaks_nobody(build, write, surface):
    build()
    surface("pin", "native", "api.txt")
    write({"native.pyi": "def opaque(a: int) -> None: ..."})
    assert "0 breaks and 1 addition" in surface("check", "native", "api.txt")[1]


def test_a_stub_supplies_what_a_compiled_function_does_not_tell(build, write, surface):
    build()
    write({"native.pyi": "def opaque(a: int, b: int = ...) -> None: ..."})
    surface("pin", "native", "api.txt")
    write({"native.pyi": "def opaque(a: int) -> None: ..."})
    assert "native.opaque: parameter `b` was removed" in surface("check", "native", "api.txt")[1]
