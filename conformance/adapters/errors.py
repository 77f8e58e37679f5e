"""The ways in which a call through an adapter ends without a result or a refusal."""


# BaseException, so that an implementation's `except Exception` cannot turn these into a refusal.
class Unsupported(BaseException):
    """The implementation has no call for this. The message says why."""


class Impossible(Unsupported):
    """No user of the implementation can meet this kind of case, so no pass is the less for it."""


class Malformed(BaseException):
    """The implementation lacks a name, or gave a kind of result, that its interface rules out."""


class ProbeError(Exception):
    """Raised on purpose by a probe, as a user's own method might raise."""
