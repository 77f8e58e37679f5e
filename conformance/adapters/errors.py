"""The ways in which a call through an adapter ends without a result or a refusal."""


# BaseException, so that an implementation's `except Exception` cannot turn these into a refusal.
class Unsupported(BaseException):
    """This case says nothing about this implementation, which has no call for it.

    The message says why. `moot` says that no user could meet such a case either, so that a pass
    without it is a whole one.
    """

    need = ""
    """The capability that is lacking, where the handshake shows it."""

    def __init__(self, *reason: object, moot: bool = False) -> None:
        super().__init__(*reason)
        self.moot = moot


def refuse_options(rename: dict[str, str], ignore: list[str]) -> None:
    if rename or ignore:
        raise Unsupported("its loader cannot rename keys, or waive them by pattern")


class AdapterError(Exception):
    """The adapter, the bridge or the machine went wrong, so there is no verdict."""


class Malformed(BaseException):
    """The implementation lacks a name, or gave a kind of result, that its interface rules out."""


class ProbeError(Exception):
    """Raised on purpose by a probe, as a user's own method might raise."""
