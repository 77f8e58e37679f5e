"""The files of a project: its pin, in the folder or in a commit, and its checkout."""

import subprocess
from pathlib import Path

from conformance import files
from conformance.surface.model import SurfaceError


def read_file(file: Path) -> str | None:
    """None if there is no such file."""
    try:
        if file.exists() and not file.is_file():
            raise SurfaceError(f"{file} is not a regular file. Name a file, such as api.txt.")
        return _decode(file.read_bytes(), str(file))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SurfaceError(f"Cannot read {file}: {error.strerror}.") from None


def write_file(file: Path, text: str) -> None:
    try:
        files.write_text(file, text)
    except files.UserFileError as error:
        raise SurfaceError(f"{error}.") from None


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
            "shallow (in GitHub Actions: `fetch-depth: 0`)."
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
    return _decode(content, f"{file} at {ref!r}")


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
    names = ours.keys() | {name for name in theirs if "/_" not in f"/{name}"}
    for name in sorted(names):
        if (
            name not in ours
            or name not in theirs
            or ours[name].read_bytes() != theirs[name].read_bytes()
        ):
            raise SurfaceError(
                f"The package was read from {location}, which is not what {copies[0]} holds: "
                f"{(copies[0] / name)} differs. Install the checkout, as with `pip install -e .`"
            )
    return copies[0]


def _sources(package: Path) -> dict[str, Path]:
    found = [package] if package.is_file() else package.rglob("*.py*")
    return {f.relative_to(package).as_posix(): f for f in found if f.suffix in (".py", ".pyi")}


def _decode(content: bytes, origin: str) -> str:
    try:
        return files.decode(content)
    except UnicodeDecodeError as error:
        raise SurfaceError(
            f"{origin} is damaged, or is not a pin: byte {error.start} is not UTF-8 text. "
            "Restore it, or delete it and pin again."
        ) from None
