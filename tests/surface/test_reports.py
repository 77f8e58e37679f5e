"""The findings: how they are shown, and how one is accepted."""

import json
from pathlib import Path

import pytest

from conformance.surface import assert_surface

FINDING = (
    "lib.f: parameter `b` moved from position 2 to 3, and 1 more moved; "
    "new optional parameter `new` (also lib.core.f)"
)
ACCEPTED = f"# Breaks of 2.0\n{FINDING}\n    Nobody passes these\n    by position.\n"


@pytest.fixture(autouse=True)
def project(write, surface):
    write(
        {"lib/__init__.py": "from .core import f", "lib/core.py": "X = 1\ndef f(a, b=1, c=2): ..."}
    )
    surface("pin", "lib", "api.txt")
    write({"lib/core.py": "X = 1\ndef f(a, new=0, b=1, c=2): ..."})


@pytest.fixture
def check(surface):
    return lambda *options: surface("check", "lib", "api.txt", *options)


def test_one_change_is_one_finding_with_its_place(check):
    assert check()[1].splitlines()[:2] == [f"breaks callers: {FINDING} [lib/core.py:2]", ""]


def test_a_removal_is_one_finding_under_all_its_names(write, check):
    write({"lib/__init__.py": "", "lib/core.py": "X = 1"})
    assert "1 break and 0 additions" in check()[1]


def test_what_only_a_type_checker_sees_comes_last_and_can_be_allowed(write, surface, check):
    write({"lib/core.py": "X = 1\ndef f(a: int | None): ..."})
    surface("pin", "lib", "api.txt")
    write({"lib/core.py": "X = Y = 1\ndef f(a: int): ..."})
    status, output = check("--allow-additions")
    first, last = output.splitlines()[:2]
    assert (status, first.split(":")[0], last.split(":")[0]) == (
        1,
        "addition",
        "breaks type checks",
    )
    assert check("--allow-type-changes")[0] == 1
    assert_surface("lib", "api.txt", allow_additions=True, allow_type_changes=True)
    write({"breaks.txt": f"{last}\n  None never worked."})
    assert check("--allow-additions", "--accept", "breaks.txt")[0] == 0
    write({"lib/core.py": "def f(a: int): ..."})
    assert check("--allow-additions", "--allow-type-changes")[0] == 1


def test_json(check):
    status, output = check("--format", "json")
    report = json.loads(output)
    assert (status, report["holds"], report["read_from"]) == (1, False, str(Path.cwd() / "lib"))
    assert report["findings"] == [
        {
            "verdict": "breaks callers",
            "name": "lib.f",
            "also": ["lib.core.f"],
            "what": FINDING.removeprefix("lib.f: ").partition(" (also")[0],
            "file": "lib/core.py",
            "line": 2,
            "accepted": None,
        }
    ]


def test_annotations_for_github(write, check, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd().parent))
    write({"lib/core.py": "X = '%0A\\n'\ndef f(a, b=1, c=2): ...\nY = 1"})
    file = f"{Path.cwd().name}/lib/core.py"
    status, output = check("--format", "github")
    assert (status, *output.splitlines()[:2]) == (
        1,
        rf"::error title=breaks callers,file={file},line=1::lib.core.X: was 1 and is now '%250A\n'",
        f"::notice title=addition,file={file},line=3::lib.core.Y: new attribute = 1",
    )


@pytest.mark.parametrize(
    "content",
    [
        ACCEPTED.encode(),
        ACCEPTED.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        ACCEPTED.replace(FINDING, f"breaks callers: {FINDING} [lib/core.py:70]").encode(),
    ],
)
def test_an_accepted_break_passes_with_its_reason(check, content):
    Path("breaks.txt").write_bytes(content)
    status, output = check("--accept", "breaks.txt")
    assert (status, "Nobody passes these by position." in output) == (0, True)
    assert_surface("lib", "api.txt", accept="breaks.txt")


@pytest.mark.parametrize(
    "source", ["def f(a, new=0, b=1, c=2): ...", "X = 1\ndef f(a, new=0, b=1, c=3): ..."]
)
def test_accepting_one_break_lets_no_other_through(write, check, source):
    write({"breaks.txt": ACCEPTED, "lib/core.py": source})
    assert check("--accept", "breaks.txt")[0] == 1


def test_an_entry_that_is_no_longer_needed_is_reported(write, surface, check):
    write({"breaks.txt": ACCEPTED})
    assert "no longer needs" not in check("--accept", "breaks.txt")[1]
    surface("pin", "lib", "api.txt")
    status, output = check("--accept", "breaks.txt")
    assert (status, f"no longer needs the entry `{FINDING}`" in output) == (0, True)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "cannot read breaks.txt"),
        ({"breaks.txt": FINDING}, "gives no reason"),
        ({"breaks.txt": "lib.f\n  A reason."}, "Line 1 of breaks.txt is not a finding"),
    ],
)
def test_a_faulty_file_of_accepted_breaks_is_an_error(write, check, files, cause):
    write(files)
    status, output = check("--accept", "breaks.txt")
    assert (status, cause in output) == (2, True)
