"""The pin as a file, and as a file in git."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

PIN = """\
surface-format 1
--package lib

lib  module
lib.f  def(a)

end-of-surface
"""


@pytest.fixture(autouse=True)
def project(write):
    write({"lib.py": "def f(a): ...", "api.txt": PIN})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pin_saved_on_windows_reads_the_same(surface, encoding):
    Path("api.txt").write_bytes(PIN.replace("\n", " \r\n\r\n").encode(encoding))
    status, output = surface("check", "lib", "api.txt")
    assert (status, output.splitlines()[-1]) == (0, "lib matches api.txt: 2 names.")


def test_a_pin_cut_short_anywhere_is_an_error(surface):
    for length in range(len(PIN.rstrip())):
        Path("api.txt").write_text(PIN[:length])
        assert surface("check", "lib", "api.txt", "--allow-additions")[0] == 2, length


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lib.f", "<<<<<<< HEAD\nlib.f", "line 5 is a marker of a merge conflict"),
        ("def(a)", "def(a", "line 5 is not a well-formed def"),
        ("def(a)", "def(a, a)", "line 5 is not a well-formed def"),
        ("def(a)", "function", "line 5 is not an entry"),
        ("def(a)", "def(a)\nlib.f  def()", "line 6 repeats a name"),
        ("def(a)", "overload def(a)", "line 5 is an overload"),
        ("lib.f", "other.f", "outside lib"),
        ("lib.f  def(a)", "", "lists no names"),
        ("format 1", "format 4", "in format 4"),
        ("--package lib", "", "--package"),
    ],
)
def test_a_damaged_pin_is_an_error(surface, old, new, cause):
    Path("api.txt").write_text(PIN.replace(old, new))
    status, output = surface("check", "lib", "api.txt", "--allow-additions")
    assert (status, cause in output) == (2, True), output


def test_pinning_again_settles_a_conflict_and_keeps_the_options(surface):
    Path("api.txt").write_text(PIN.replace("\n\n", "\n--exclude *.g\n=======\n", 1))
    assert surface("pin", "lib", "api.txt")[0] == surface("check", "lib", "api.txt")[0] == 0
    assert "--exclude *.g" in Path("api.txt").read_text()


@pytest.mark.parametrize("content", [b"# Notes\n", b"\xff\x00", PIN.replace("1", "4").encode()])
def test_a_file_that_is_no_pin_of_ours_is_not_overwritten(surface, content):
    Path("api.txt").write_bytes(content)
    assert surface("pin", "lib", "api.txt")[0] == 2
    assert Path("api.txt").read_bytes() == content


def test_a_failed_write_leaves_the_old_pin_and_no_litter(surface, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    status, output = surface("pin", "lib", "api.txt")
    assert (status, "No space left" in output) == (2, True)
    assert Path("api.txt").read_text() == PIN
    assert sorted(os.listdir()) == ["api.txt", "lib.py"]


def test_the_printed_command_accepts_the_change(write, surface):
    file = "my pins/it's $HOME.txt"
    write({file: PIN, "lib.py": "def f(): ..."})
    status, output = surface("check", "lib", file, "--allow-additions")
    command = shlex.split(output.splitlines()[-1])
    assert (status, command[:4]) == (1, ["python", "-m", "conformance", "surface"])
    assert surface(*command[4:])[0] == surface("check", "lib", file)[0] == 0


def git(*arguments):
    settings = ["user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *arguments], check=True, capture_output=True)


@pytest.fixture
def history(write):
    git("init")
    git("commit", "--allow-empty", "-m", "empty")
    write({"pins/api.txt": PIN})
    git("add", ".")
    git("commit", "-m", "release")
    git("branch", "v1;$(touch${IFS}run)")


@pytest.mark.parametrize("ref", ["HEAD", ":/release", "v1;$(touch${IFS}run)"])
def test_base_fails_on_breaks_only(history, write, surface, ref):
    write({"lib.py": "def f(a, b=1): ..."})
    assert surface("check", "lib", "pins/api.txt", "--base", ref)[0] == 0
    write({"lib.py": "def f(): ..."})
    assert surface("check", "lib", "pins/api.txt", "--base", ref)[0] == 1
    assert not Path("run").exists()


def test_the_docs_compare_a_pull_request_with_the_commit_that_it_was_merged_onto(
    history, write, surface
):
    """A job that is run again has the old merge, while the base branch has moved on."""
    manual = (Path(__file__).parents[2] / "docs/pinning.md").read_text(encoding="utf-8")
    ref, depth = (
        re.search(r"--base (\S+) --accept", manual)[1],
        re.search(r"fetch-depth: (\d+)", manual)[1],
    )
    git("branch", "-m", "main")
    git("checkout", "-b", "topic")
    git("commit", "--allow-empty", "-m", "proposal")
    git("checkout", "-b", "merge", "main")
    git("merge", "--no-ff", "-m", "merge", "topic")
    git("checkout", "main")
    write({"api.txt": PIN.replace("lib.f", "lib.later  def()\nlib.f")})
    git("commit", "-am", "later")
    git(
        "clone", f"--depth={depth}", "--no-single-branch", "-b", "merge", Path.cwd().as_uri(), "job"
    )
    os.chdir("job")
    assert surface("check", "lib", "api.txt", "--base", "origin/main")[0] == 1
    assert surface("check", "lib", "api.txt", "--base", ref)[0] == 0
    write({"lib.py": "def f(): ..."})
    assert surface("check", "lib", "api.txt", "--base", ref)[0] == 1


def test_pinning_again_hides_no_break_from_base(history, write, surface):
    write({"lib.py": "X = 1\ndef f(): ..."})
    surface("pin", "lib", "api.txt", "--exclude", "lib.f")
    assert surface("check", "lib", "api.txt")[0] == 0
    status, output = surface("check", "lib", "api.txt", "--base", "HEAD")
    assert (status, "breaks callers: lib.f" in output) == (1, True)


def test_a_new_module_that_is_excluded_need_not_import_under_base(write, surface):
    write({"pkg/__init__.py": "X = 1", "pkg/old.py": "X = 1"})
    surface("pin", "pkg", "pkg.txt")
    git("init")
    git("add", ".")
    git("commit", "-m", "release")
    write({"pkg/new.py": "import not_installed"})
    status, output = surface("check", "pkg", "pkg.txt", "--base", "HEAD")
    assert (status, surface(*shlex.split(output.splitlines()[-1])[4:])[0]) == (2, 0)
    assert surface("check", "pkg", "pkg.txt", "--base", "HEAD")[0] == 0
    write({"pkg/old.py": "import not_installed"})
    surface("pin", "pkg", "pkg.txt", "--exclude", "pkg.new", "--exclude", "pkg.old")
    status, output = surface("check", "pkg", "pkg.txt", "--base", "HEAD")
    assert (status, "breaks callers: pkg.old" in output) == (1, True)


@pytest.mark.parametrize(
    "ref", ["nope", "", "--output=run", "HEAD~1..HEAD", "^HEAD", "HEAD:pins", "HEAD~1", "a\0b"]
)
def test_a_ref_without_the_pin_is_an_error(history, surface, ref):
    status, output = surface("check", "lib", "api.txt", f"--base={ref}")
    assert (status, repr(ref) in output) == (2, True)
    assert not Path("run").exists()


def test_base_outside_a_repository_is_an_error(surface, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    status, output = surface("check", "lib", "api.txt", "--base", "HEAD")
    assert (status, "git repository" in output) == (2, True)
