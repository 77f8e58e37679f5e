"""What may happen when a package is imported, and how a check is called."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from conformance.surface import assert_surface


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
    output = f"Read from {Path.cwd() / 'lib.py'}\nPinned 2 names of lib in api.txt.\n"
    assert surface("pin", "lib", "api.txt") == (0, output)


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


def test_control_characters_of_an_error_are_spelt_out(write, surface):
    write({"lib.py": r"raise OSError('\x1b[2J\r\u202e\n::error::x')"})
    output = surface("pin", "lib", "api.txt")[1]
    assert r"\x1b[2J\r\u202e" in output
    assert all(line.isprintable() and line[:2] != "::" for line in output.split("\n"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("ending", ["terminate", "kill", "timeout"])
def test_nothing_outlives_the_command(write, ending):
    write(
        {
            "lib.py": """
                import os, signal, subprocess, time
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                child = subprocess.Popen(["sleep", "100"])
                with open("draft", "w") as file:
                    print(os.getpid(), child.pid, file=file)
                os.rename("draft", "ids")
                time.sleep(100)
                """
        }
    )
    command = [sys.executable, "-m", "conformance", "surface", "pin", "lib", "api.txt"]
    command += ["--timeout", "5" if ending == "timeout" else "60"]
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    ) as run:
        while not Path("ids").exists() and run.poll() is None:
            time.sleep(0.02)
        started = [psutil.Process(int(word)) for word in Path("ids").read_text().split()]
        if ending != "timeout":
            getattr(run, ending)()
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 30
            while process.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.02)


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
