"""The form of a fault."""


class Fault:
    """The docstring of a subclass says in a sentence what is wrong, and where the idea
    comes from.
    """

    clause: str  # the id of the clause that it breaks

    def install(self, patch):
        """Put the fault into `reference`, through a `pytest.MonkeyPatch`."""
        raise NotImplementedError

    def check(self):
        """Pass on the sound library, and raise AssertionError with the fault installed."""
        raise NotImplementedError
