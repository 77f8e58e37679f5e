"""Printing that survives a narrow encoding and a reader that leaves early."""

import os
from typing import TextIO


def say(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except BrokenPipeError:  # as under `| head`; Python would flush again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
