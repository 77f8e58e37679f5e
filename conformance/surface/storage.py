"""The files of a project: its pin, in the folder or in a commit, and its checkout."""

import os
import subprocess
from pathlib import Path

from conformance import files
from conformance.surface.model import SurfaceError

LARGEST = 256 << 20


def read_file(file: Path) -> str | None:
    """None if there is no such file."""
    if os.path.exists(file) and not file.is_file():
        raise SurfaceError(f"{file} is not a regular file. Name a file, such as api.txt.")
    return files.read_text(file, LARGEST) if os.path.exists(file) else None


def read_committed(file: Path, ref: str) -> str:
    target = file.resolve()
    folder = next(parent for parent in target.parents if parent.is_dir())

    def git(*arguments: str, otherwise: str) -> bytes:
        try:
            run = subprocess.run(
                ["git", *arguments], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
            )
        except (OSError, ValueError) as error:
            raise SurfaceError(f"Cannot run git to look up {ref!r}: {error}.") from None
        if run.returncode:
            raise SurfaceError(f"{otherwise}\n{run.stderr.decode(errors='replace')}".strip())
        return run.stdout

    def commit_named(name: str) -> str:
        unknown = (
            f"Git knows no commit {ref!r}. Check the spelling, and fetch it if the clone is "
            "shallow (in GitHub Actions: `fetch-depth`)."
        )
        found = git("rev-parse", "--verify", "--quiet", "--end-of-options", name, otherwise=unknown)
        if not found.strip().isalnum():
            raise SurfaceError(unknown)
        return found.decode().strip()

    git("rev-parse", "--git-dir", otherwise=f"--base needs {file} to be in a git repository.")
    # In two steps, because a suffix would become part of a ref such as `:/text`.
    commit = commit_named(commit_named(ref) + "^{commit}")
    content = git(
        *("cat-file", "blob", f"{commit}:./{target.relative_to(folder).as_posix()}"),
        otherwise=f"There is no {file} at {ref!r}. Use --base with commits that have the pin.",
    )
    try:
        return files.decode(content)
    except UnicodeDecodeError:
        raise SurfaceError(f"{file} at {ref!r} is no text, and no pin. Use another ref.") from None


def checkout_of(package: str, location: Path) -> Path:
    """The project's own copy of the package at `location`, once that is known to be no older."""
    here = Path.cwd()
    marks = (f / name for f in (here, *here.parents) for name in ("pyproject.toml", "setup.py"))
    root = next((mark.parent for mark in marks if mark.is_file()), here)
    path = Path(*package.split(".")[:-1], location.name)
    copies = [root / folder / path for folder in ("", "src", "lib", "python")]
    copies = [copy for copy in copies if _sources(copy)]
    if not copies or any(copy.samefile(location) for copy in copies):
        return location
    ours, theirs = _sources(copies[0]), _sources(location)
    # A build may add private files, such as _version.py.
    for name in sorted(ours.keys() | {name for name in theirs if "/_" not in f"/{name}"}):
        if ours.get(name) != theirs.get(name):
            raise SurfaceError(
                f"The package was read from {location}, which is not what {copies[0]} holds: "
                f"{(copies[0] / name)} differs. Install the checkout, as with `pip install -e .`"
            )
    return copies[0]


def _sources(package: Path) -> dict[str, bytes]:
    found = [package] if package.is_file() else package.rglob("*.py*")
    found = [file for file in found if file.suffix in (".py", ".pyi")]
    return {file.relative_to(package).as_posix(): file.read_bytes() for file in found}
