"""The ways in which a check ends without a verdict. Any other error is a bug of the checker's."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class UnsafeModel(ValueError):
    """Checking the model could harm it. This ends the whole call."""


class NotApplicable(Exception):
    """The duty has nothing to bind in this object."""


class NotTried(Exception):
    """The check needs something from the caller. The message names the argument."""


class NotJudged(Exception):
    """The check could not tell. One that is `blocking` is for the caller to mend, and raises."""

    def __init__(self, why: str, blocking: bool = False) -> None:
        super().__init__(why)
        self.blocking = blocking


class ModelError(NotJudged):
    """The user's code raised, in the layer at `path`."""

    def __init__(self, step: str, error: Exception) -> None:
        plain = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # Keras colours its errors.
        text = " ".join(plain.split())
        self.step, self.path = step, ""
        self.quoted = f"{type(error).__name__} ({text if len(text) <= 400 else text[:400] + '…'})"
        super().__init__(f"{step} raised {self.quoted}")


@contextmanager
def users_code(step: str) -> Iterator[None]:
    """The one place where any exception is caught. It goes around a single call into the model."""
    try:
        yield
    except (ModelError, UnsafeModel):
        raise
    except Exception as error:
        raise ModelError(step, error) from error


def release(error: BaseException | None) -> None:
    """Keep the traceback, without the copies of the model that its frames hold."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__ or error.__context__
