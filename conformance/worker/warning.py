"""The warnings that a user would have seen during a request."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from conformance.worker.observing import printable

# Python hides these from users by default.
_HIDDEN = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_MAX_WARNINGS = 20
_MAX_TEXT = 500


class Warned(logging.Handler):
    """Gathers what goes through `warnings` and through `logging`."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    @contextmanager
    def listening(self) -> Iterator[list[str]]:
        self.texts = []
        logging.root.addHandler(self)
        try:
            # Whatever the user's own filters are, so that verdicts repeat.
            with warnings.catch_warnings(action="always"):
                warnings.showwarning = self._show
                yield self.texts
        finally:
            logging.root.removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._add(f"{record.name}: {record.getMessage()}")
        except Exception:  # As in any handler, a bad format must not fail the call that logs.
            self.handleError(record)

    def _show(self, message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if not issubclass(category, _HIDDEN):
            self._add(f"{category.__name__}: {printable(message)}")

    def _add(self, text: str) -> None:
        text = printable(text)[:_MAX_TEXT]
        if text not in self.texts and len(self.texts) < _MAX_WARNINGS:
            self.texts.append(text)
