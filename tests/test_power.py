"""The suite can fail: each clause's own test catches each bug that was written against it."""

import builtins

import pytest

from conformance import spec
from conformance.client.errors import Refused
from conformance.runner.clause_tests import ClauseTest
from tests.broken import BREAKS
from tests.broken.plain import Freeze, Load, Relay, Walk
from tests.broken.suite import judge


class WaryCheck(ClauseTest):
    """A patch that trips over itself raises one of Python's own errors, and proves nothing."""

    def run(self, subject, case):
        try:
            super().run(subject, case)
        except Refused as refusal:
            is_meant = "unhashable" in refusal.message or "cannot pickle" in refusal.message
            assert is_meant or not hasattr(builtins, refusal.kind), refusal.message
            raise


@pytest.mark.parametrize("bug", BREAKS, ids=str)
def test_the_pinned_cases_catch_the_bug(bug):
    with bug.installed():
        verdict = judge(kind=WaryCheck).verdict(bug.clause_id)
    assert verdict.verdict == "fail", verdict
    # A crash or a warning is harm too, though it is not silent.
    is_risk = spec.suite_clauses()[bug.clause_id].risk == "silent"
    if bug.silent:
        assert verdict.silent or verdict.crash or verdict.warnings, verdict
    else:
        assert not verdict.silent and not (is_risk and verdict.crash), verdict


PLAIN = {"load": Load, "freeze": Freeze, "walk": Walk, "custom": Relay}
BEYOND_THEM = ("walk.deep", "freeze.flag")


@pytest.mark.parametrize(
    "clause_id",
    [id for id in spec.suite_clauses() if spec.area_of(id) in PLAIN and id not in BEYOND_THEM],
)
def test_the_plain_algorithms_pass_until_a_bug_is_put_in(clause_id, monkeypatch):
    PLAIN[spec.area_of(clause_id)](monkeypatch)
    verdict = judge().verdict(clause_id)
    assert verdict.verdict == "pass", verdict
