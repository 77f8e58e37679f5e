"""The errors that the library raises."""


class AutodiffError(Exception):
    """The base of every error of this library."""


class InvalidArgumentError(AutodiffError, ValueError):
    """A call was given something that it cannot use."""


class ShapeError(AutodiffError, ValueError):
    """An array has the wrong shape."""


class BackwardError(AutodiffError):
    """A backward pass cannot give every gradient that it owes."""


class TapeMismatchError(AutodiffError):
    """A value belongs to another tape, or to this one before its reset."""


class GradientTrackingDisabledError(AutodiffError):
    """The gradient of an untracked value was asked for."""


class PartialUpdateError(InvalidArgumentError):
    """An update failed and could not be fully undone. Its `__cause__` is the first failure."""

    # The modules that a freeze left changed, which an enclosing freeze may yet restore.
    _left: tuple[object, ...] = ()
