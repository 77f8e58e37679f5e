"""Helpers that the tests of both frameworks share."""

import pytest


def findings(check, *arguments, **options):
    """The (duty, path) pairs of a check that must fail."""
    with pytest.raises(AssertionError) as caught:
        check(*arguments, **options)
    broken = caught.value.result.broken
    return {(duty.removeprefix("author."), each.path) for duty in broken for each in broken[duty]}
