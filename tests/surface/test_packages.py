"""Whole packages: what is public in them."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("folder", ["format1", "format2"])
def test_an_earlier_pin_holds_until_pinning_again_moves_it(surface, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(HERE)
    file = shutil.copy(HERE / folder / "zoo.txt", tmp_path)
    assert surface("check", "zoo", file)[0] == surface("pin", "zoo", file)[0] == 0
    assert Path(file).read_text() == (HERE / "zoo.txt").read_text()


def test_a_standard_base_is_named_by_its_public_module(write, surface):
    write({"lib.py": "import warnings\nclass A(warnings.catch_warnings): ..."})
    surface("pin", "lib", "api.txt")
    assert "class(warnings.catch_warnings)" in Path("api.txt").read_text()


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


@pytest.mark.parametrize("body", ["return Thing, helper", "x: 'Thing | helper' = 1"])
def test_what_a_module_imports_for_its_own_use_is_not_pinned(write, surface, body):
    uses = f"from .things import Thing\nfrom json import loads as helper\ndef f(): {body}"
    write({"lib/a.py": uses, "lib/things.py": THING})
    surface("pin", "lib", "api.txt")
    write({"lib/a.py": "def f(): ..."})
    assert surface("check", "lib", "api.txt")[0] == 0


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("__init__", "from .things import Thing\ndef f(): return Thing"),
        ("a", "from .things import Thing as Thing\ndef f(): return Thing"),
        ("a", "from .things import Thing  # noqa: F401\ndef f(): ..."),
        ("a", "from .things import Thing"),
        ("a", "from .things import *"),
    ],
)
def test_a_lost_reexport_breaks_callers(write, surface, file, source):
    write({f"lib/{file}.py": source, "lib/things.py": THING})
    surface("pin", "lib", "api.txt")
    write({f"lib/{file}.py": "def f(): ..."})
    status, output = surface("check", "lib", "api.txt", "--allow-additions")
    assert (status, "Thing: " in output, "1 break " in output) == (1, True, True), output


CORE = THING + "X = 1\ndef g(a=X) -> Thing: ...\n"
USES = "def f(a: Thing, b=g): return X"


@pytest.mark.parametrize("module", ["_b", "b"])
def test_what_moves_and_is_imported_back_breaks_nobody(write, surface, module):
    write({"lib/a.py": CORE + USES, f"lib/{module}.py": ""})
    surface("pin", "lib", "api.txt")
    write({"lib/a.py": f"from .{module} import Thing, X, g\n{USES}", f"lib/{module}.py": CORE})
    assert surface("check", "lib", "api.txt", *["--allow-additions"] * (module == "b"))[0] == 0
    write({f"lib/{module}.py": CORE.replace("copy", "clone").replace("X = 1", "X = 2")})
    output = surface("check", "lib", "api.txt")[1]
    assert "breaks callers: lib.a.Thing.copy: def was removed" in output
    assert "breaks callers: lib.a.X: was 1 and is now 2" in output


@pytest.mark.parametrize("top", ["", "from ._core import Thing, X, g"])
@pytest.mark.parametrize("lost", ["Thing", "X", "g"])
def test_a_used_name_from_a_private_module_is_pinned(write, surface, top, lost):
    source = f"from ._core import Thing, X, g\n{USES}"
    write({"lib/__init__.py": top, "lib/a.py": source, "lib/_core.py": CORE})
    surface("pin", "lib", "api.txt")
    kept = ", ".join({"Thing", "X", "g"} - {lost})
    uses = re.sub(rf"\b{lost}\b", f"_core.{lost}", USES)
    write({"lib/a.py": f"from . import _core\nfrom ._core import {kept}\n{uses}"})
    status, output = surface("check", "lib", "api.txt", "--allow-additions")
    assert (status, f"breaks callers: lib.a.{lost}: " in output) == (1, True), output


def test_a_helper_from_a_private_module_may_change_its_signature(write, surface):
    write({"lib/a.py": "from ._b import g\ndef f(): g()", "lib/_b.py": "def g(): ..."})
    surface("pin", "lib", "api.txt")
    write({"lib/_b.py": "def g(a=1): ..."})
    assert surface("check", "lib", "api.txt")[0] == 0


def test_a_new_shorter_name_for_a_package_is_only_an_addition(write, surface):
    write({"lib/__init__.py": "", "lib/x/tools/__init__.py": "", "lib/x/tools/things.py": THING})
    surface("pin", "lib", "api.txt")
    write({"lib/__init__.py": "from .x import tools"})
    assert "0 breaks and 1 addition." in surface("check", "lib", "api.txt")[1]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the `type` statement")
@pytest.mark.parametrize("parameters", ["K: int, V", "K: (int, str), V", "V, K"])
def test_the_parameters_of_a_type_alias_are_pinned(write, surface, parameters):
    write({"lib.py": "type X[K, V] = dict[K, V]"})
    surface("pin", "lib", "api.txt")
    write({"lib.py": "type X[A, B] = dict[A, B]"})
    assert surface("check", "lib", "api.txt")[0] == 0
    write({"lib.py": f"type X[{parameters}] = dict[K, V]"})
    assert "breaks type checks: lib.X: " in surface("check", "lib", "api.txt")[1]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the `type` statement")
def test_a_union_that_isinstance_no_longer_takes_breaks_callers(write, surface):
    write({"lib.py": "X = int | str"})
    surface("pin", "lib", "api.txt")
    write({"lib.py": "type X = int | str"})
    assert "breaks callers: lib.X: " in surface("check", "lib", "api.txt")[1]


@pytest.mark.parametrize("head", ["", "__all__ = [name for name in 'fgXP' if name != LOST]"])
@pytest.mark.parametrize("lost", "gXP")
def test_a_name_lost_from_another_packages_star_import_breaks_callers(write, surface, head, lost):
    other = "import os, re\nfrom typing import Optional\nLOST = {!r}\ndef f(): ...\ndef g(): ...\n"
    other += "X = 1\nP = re.compile('')\nvars().pop(LOST, 0)\n" + head
    write({"lib/part.py": "from other import *", "other.py": other.format("")})
    surface("pin", "lib", "api.txt")
    assert {"lib.part.os", "lib.part.Optional"}.isdisjoint(pinned_names())
    write({"other.py": other.format(lost)})
    assert f"breaks callers: lib.part.{lost}: " in surface("check", "lib", "api.txt")[1]


@pytest.mark.parametrize(
    "frozen", ["frozen(eq=False)", "define(eq=False, frozen=True, slots=False)"]
)
def test_an_attrs_class_that_turns_frozen_breaks_callers(write, surface, frozen):
    source = "import attrs\n@attrs.{}\nclass A:\n    x: int"
    write({"lib.py": source.format("define(eq=False)")})
    surface("pin", "lib", "api.txt")
    write({"lib.py": source.format(frozen)})
    assert "breaks callers: lib.A: is now frozen" in surface("check", "lib", "api.txt")[1]


def test_the_default_of_a_field_with_an_alias_is_not_taken_from_the_run(write, surface):
    source = "@attrs.define\nclass A:\n    x: int = attrs.field(default=os.getpid(), alias='y')"
    write({"lib.py": f"import attrs, os\n{source}"})
    surface("pin", "lib", "api.txt")
    assert "y: int = os.getpid()" in Path("api.txt").read_text()


def test_the_types_of_a_python_module_come_from_its_stub(write, surface):
    stub = """
        X: {0}
        def f(a: {0}, b: int = ...) -> None: ...
        class A:
            x: {0}
            def __init__(self, a: {0}) -> None: ...
            def g(self, a: {0}) -> None: ...
        """
    source = """
        X = 1
        def f(a, b=2): ...
        class A:
            def __init__(self, a): self.x = a
            def g(self, a): ...
        """
    write({"lib/__init__.py": "from ._a import X, A, f", "lib/_a.py": source})
    write({"lib/_a.pyi": stub.format("int | str")})
    surface("pin", "lib", "api.txt")
    assert "b: int = 2" in Path("api.txt").read_text()
    write({"lib/_a.pyi": stub.format("int")})
    findings = json.loads(surface("check", "lib", "api.txt", "--format=json")[1])["findings"]
    broken = [each["name"] for each in findings if each["verdict"] == "breaks type checks"]
    assert broken == ["lib.A.__init__", "lib.A.g", "lib.A.x", "lib.f"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_deferred_annotations_are_pinned_as_quoted_ones_are(write, surface):
    source = """
        import dataclasses, functools, msgspec
        from typing import *
        if TYPE_CHECKING:
            from decimal import Decimal
        X: Decimal | None = None
        def f(x: Decimal) -> list[Decimal]: ...
        @functools.cache
        def cached(x: Decimal): ...
        partial = functools.partial(f, x=1)
        class A:
            x: Decimal
            def __init__(self, x: Decimal): ...
            def f(self, x: Decimal): ...
            @property
            def p(self) -> Decimal: ...
        @dataclasses.dataclass(slots=True)
        class B:
            x: Decimal
            y: ClassVar[Decimal]
        class C(TypedDict):
            x: Decimal
            y: NotRequired[Decimal]
        class D(C):
            z: list[Decimal]
        class E(NamedTuple):
            x: Decimal
        class F(Protocol):
            x: Decimal
        """
    write({"lib.py": source})
    assert surface("pin", "lib", "deferred.txt")[0] == 0
    write({"lib.py": "\n        from __future__ import annotations" + source})
    surface("pin", "lib", "api.txt")
    assert Path("deferred.txt").read_text() == Path("api.txt").read_text()
    assert "lib.D.z  required key: list[decimal.Decimal]" in Path("api.txt").read_text()


@pytest.mark.parametrize("name", ["lib/__init__.py", "lib.py", "space/lib/__init__.py"])
def test_a_stale_install_is_not_checked_in_place_of_the_checkout(write, surface, monkeypatch, name):
    package = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    write({f"src/{name}": "X = 1", f"site/{name}": "X = 1"})
    write({"src/space/__pycache__/x": "", "site/space/other.py": ""})
    monkeypatch.syspath_prepend("site")
    status, output = surface("pin", package, "api.txt")
    assert (status, f"Read from {Path.cwd() / 'site'}" in output) == (0, True)
    write({f"src/{name}": "X = 2"})
    for command in ("check", "pin"):
        status, output = surface(command, package, "api.txt")
        assert (status, "pip install -e" in output) == (2, True)
    write({f"site/{name}": "X = 2"})
    assert f"is now 2 [src/{name}:1]" in surface("check", package, "api.txt")[1]


@pytest.mark.parametrize("mark", ["pyproject.toml", "setup.py"])
def test_a_stale_install_is_refused_in_any_folder_of_the_project(write, surface, monkeypatch, mark):
    write({mark: "", "src/lib.py": "X = 2", "site/lib.py": "X = 1", "tests/a.py": ""})
    monkeypatch.syspath_prepend(Path("site").absolute())
    monkeypatch.chdir("tests")
    status, output = surface("pin", "lib", "api.txt")
    assert (status, "pip install -e" in output) == (2, True)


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


def test_one_command_leaves_out_every_module_that_will_not_import(write, surface):
    write({"lib/__init__.py": "X = Y = 1", "lib/a.py": "import not_installed"})
    surface("pin", "lib", "api.txt", "--exclude", "lib.a", "--exclude", "*.Y")
    write({"lib/b.py": "import os; os._exit(3)", "lib/c/d.py": "def (", "lib/e.py": "exit()"})
    status, output = surface("check", "lib", "api.txt")
    assert (status, output.count("Cannot import")) == (2, 3)
    assert surface(*shlex.split(output.splitlines()[-1])[4:])[0] == 0
    assert pinned_names() == {"lib", "lib.X", "lib.c"}
    assert surface("check", "lib", "api.txt")[0] == 0


def test_a_pattern_that_matches_nothing_is_named(write, surface):
    write({"lib.py": "X = Y = 1"})
    output = surface("pin", "lib", "api.txt", "--exclude", "lib.Y", "--exclude", "*.tset")[1]
    assert "*.tset matches nothing" in output
    assert "lib.Y matches nothing" not in output


def test_a_module_that_becomes_a_mere_attribute_breaks_callers(write, surface):
    write({"lib/__init__.py": "", "lib/tools.py": "X = 1"})
    surface("pin", "lib", "api.txt")
    Path("lib/tools.py").rename("lib/_tools.py")
    write({"lib/__init__.py": "from . import _tools as tools"})
    assert "breaks callers: lib.tools: can no longer be" in surface("check", "lib", "api.txt")[1]
