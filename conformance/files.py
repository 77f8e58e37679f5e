"""Reading and writing the text files that users keep."""

import codecs
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


class UserFileError(RuntimeError):
    """One line that names a file, what is wrong with it, and the repair."""


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 as Windows shells write it, with any BOM dropped."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig")


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserFileError(f"cannot read {path}: {error.strerror}. Check its path") from None
    if len(data) > max_bytes:
        raise UserFileError(f"{path} is over the limit of {max_bytes >> 20} MiB. Check its path")
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        raise UserFileError(
            f"{path} is not UTF-8, at byte {error.start}. Save it as UTF-8"
        ) from None


def user_path(text: str) -> Path:
    """With ~ expanded, which a shell leaves as it is in --option=~/file."""
    if not text:
        raise UserFileError("a file's name is empty. Name a file")
    if not os.path.basename(text):  # Path would drop the last slash.
        raise UserFileError(f"{text} names a folder. Name a file")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise UserFileError(f"cannot find the home folder in {text}. Give a full path") from None


def is_same_file(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def check_writable(path: Path) -> None:
    """Refuse before the work is done, and not after."""
    try:
        with suppress(FileNotFoundError):
            path.stat()  # is_dir and exists would hide a loop of links.
        if path.is_dir():
            raise UserFileError(f"cannot write {path}: it is a folder. Name a file")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
    except OSError as error:
        raise UserFileError(f"cannot write {path}: {error.strerror}. Choose another path") from None
    if not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UserFileError(f"cannot write {path}: {folder} is no writable folder. Choose another")


def check_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], object]) -> None:
    """An output may take the place of an earlier one, and of nothing else."""
    check_writable(path)
    with suppress(UserFileError):  # What cannot be read is of no known kind.
        if not path.is_file() or not path.stat().st_size or is_of_kind(path):
            return
    raise UserFileError(
        f"will not write over {path}, which is no {kind}. Name another file, or delete that one"
    )


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """All or nothing: an interrupted write leaves the old file."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which cannot be replaced
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserFileError(f"cannot write {path}: {error.strerror}. Choose another path") from None
