"""Whole packages: what is public in them, and what may happen on import."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from conformance.surface import assert_surface

HERE = Path(__file__).parent
THING = "class Thing:\n    def copy(self, other: 'Thing | None' = None) -> 'Thing': ...\n"


def pinned_names():
    lines = Path("api.txt").read_text().splitlines()
    return {line.split()[0] for line in lines if line.startswith("lib")}


def test_the_pin_is_the_same_on_every_python_and_in_every_run(surface, tmp_path, monkeypatch):
    monkeypatch.chdir(HERE)
    assert surface("pin", "zoo", str(tmp_path / "zoo.txt"))[0] == 0
    assert (tmp_path / "zoo.txt").read_text() == (HERE / "zoo.txt").read_text()
    assert b"\r" not in (tmp_path / "zoo.txt").read_bytes()


def test_moving_a_definition_leaves_the_pin_as_it_was(write, surface):
    write({"lib/__init__.py": THING + "def make(kind=Thing) -> Thing: ..."})
    surface("pin", "lib", "before.txt")
    write(
        {
            "lib/__init__.py": "from ._core.thing import Thing\nfrom ._make import *",
            "lib/_core/thing.py": THING,
            "lib/_make.py": """
                import os
                from ._core import thing as _thing
                def make(kind=_thing.Thing) -> _thing.Thing: ...
                """,
        }
    )
    surface("pin", "lib", "after.txt")
    assert Path("after.txt").read_text() == Path("before.txt").read_text()


def test_a_new_shorter_name_for_a_class_is_only_an_addition(write, surface):
    write({"lib/__init__.py": "", "lib/things.py": THING})
    surface("pin", "lib", "api.txt")
    write({"lib/__init__.py": "from .things import Thing"})
    status, output = surface("check", "lib", "api.txt", "--allow-additions")
    assert (status, "0 breaks and 1 addition" in output) == (0, True)


def test_a_class_is_listed_in_its_own_module_not_in_one_that_imports_it(write, surface):
    write({"lib/a.py": "from .things import Thing", "lib/things.py": THING})
    surface("pin", "lib", "api.txt")
    assert "lib.things.Thing.copy" in pinned_names()


def test_all_hides_no_importable_module(write, surface):
    files = ["lib/a.py", "lib/folder/b.py", "lib/_hidden.py"]
    write({"lib/__init__.py": "__all__ = []"} | dict.fromkeys(files, "X = 1"))
    surface("pin", "lib", "api.txt")
    assert {name for name in pinned_names() if "X" in name} == {"lib.a.X", "lib.folder.b.X"}


def test_a_function_and_a_module_of_one_name_are_both_pinned(write, surface):
    write({"lib/__init__.py": "from .run import run", "lib/run.py": "X = 1\ndef run(): ..."})
    surface("pin", "lib", "api.txt")
    assert {"lib.run", "lib.run(module).X"} <= pinned_names()


def test_only_and_exclude_are_recorded_and_kept(write, surface):
    write(
        {
            "lib/__init__.py": "__all__ = ['a', 'X', 'Y']\nX = Y = 1",
            "lib/a.py": "X = 1",
            "lib/b/__init__.py": "X = 1",
            "lib/b/optional.py": "import not_installed",
            "lib/internal.py": "X = 1",
        }
    )
    status, output = surface("pin", "lib", "api.txt")
    assert (status, "--exclude lib.b.optional" in output) == (2, True)
    surface("pin", "lib", "api.txt", "--only", "lib", "--only", "lib.b", "--exclude", "*.Y")
    wanted = {"lib", "lib.X", "lib.a", "lib.a.X", "lib.b", "lib.b.X"}
    assert pinned_names() == wanted
    assert surface("pin", "lib", "api.txt")[0] == 0
    assert pinned_names() == wanted
    shutil.rmtree("lib/b")
    status, output = surface("check", "lib", "api.txt")
    assert (status, "breaks callers: lib.b: module was removed" in output) == (1, True)
    assert surface("pin", "lib", "api.txt")[0] == 2


def test_a_module_that_becomes_a_mere_attribute_breaks_callers(write, surface):
    write({"lib/__init__.py": "", "lib/tools.py": "X = 1"})
    surface("pin", "lib", "api.txt")
    Path("lib/tools.py").rename("lib/_tools.py")
    write({"lib/__init__.py": "from . import _tools as tools"})
    assert "breaks callers: lib.tools: can no longer be" in surface("check", "lib", "api.txt")[1]


def test_stale_bytecode_hides_nothing(write, surface):
    write({"lib.py": "X = 1"})
    surface("pin", "lib", "api.txt")
    subprocess.run([sys.executable, "-m", "py_compile", "lib.py"], check=True)
    stamp = Path("lib.py").stat().st_mtime_ns
    write({"lib.py": "X = 2"})
    os.utime("lib.py", ns=(stamp, stamp))
    assert surface("check", "lib", "api.txt")[0] == 1


def test_a_noisy_package_with_a_thread_that_never_ends_is_pinned(write, surface):
    write(
        {
            "lib.py": """
                import os, threading
                print("hello")
                os.write(2, b"hello")
                os.chdir("..")
                threading.Thread(target=threading.Event().wait).start()
                X = 1
                """
        }
    )
    assert surface("pin", "lib", "api.txt") == (0, "Pinned 2 names of lib in api.txt.\n")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "not_installed"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os._exit(0)", "exited with status 0"),
        ("import os; os.kill(os.getpid(), 9)", "crashed"),
        ("input()", "EOFError"),
        ("__all__ = ['X']\ndef __getattr__(name): raise OSError('late')", "late"),
    ],
)
def test_a_failed_import_is_an_error_and_leaves_the_pin(write, surface, source, cause):
    text = "surface-format 1\n--package lib\nlib  module\nlib.part  module\nend-of-surface\n"
    write({"lib/__init__.py": "", "lib/part.py": source, "api.txt": text})
    for command in ("check", "pin"):
        status, output = surface(command, "lib", "api.txt")
        assert (status, "lib.part" in output, cause in output) == (2, True, True), output
    assert Path("api.txt").read_text() == text


def test_a_hung_import_is_an_error(write, surface):
    write({"lib.py": "import time; time.sleep(600)"})
    status, output = surface("pin", "lib", "api.txt", "--timeout", "0.5")
    assert (status, "--timeout" in output) == (2, True)


@pytest.mark.parametrize("package", ["not_installed", "empty", "src/lib", ""])
def test_what_is_no_package_is_not_pinned(write, surface, package):
    write({"empty/notes.txt": ""})
    assert surface("pin", package, "api.txt")[0] == 2
    assert not Path("api.txt").exists()


def test_assert_surface(write, surface):
    write({"lib.py": "X = 1"})
    with pytest.raises(RuntimeError, match="no pin"):
        assert_surface("lib", "api.txt")
    surface("pin", "lib", "api.txt")
    assert_surface("lib", Path("api.txt"))
    with pytest.raises(RuntimeError, match="pins lib, not json"):
        assert_surface(json, "api.txt")
    write({"lib.py": "X = Y = 1"})
    assert_surface("lib", "api.txt", allow_additions=True)
    with pytest.raises(AssertionError, match=r"(?s)addition: lib.Y.*surface pin lib api.txt"):
        assert_surface("lib", "api.txt")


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


def test_a_stub_supplies_what_a_compiled_function_does_not_tell(build, write, surface):
    build()
    write({"native.pyi": "def opaque(a: int, b: int = ...) -> None: ..."})
    surface("pin", "native", "api.txt")
    write({"native.pyi": "def opaque(a: int) -> None: ..."})
    assert "native.opaque: parameter `b` was removed" in surface("check", "native", "api.txt")[1]
