"""Every script that a report shows is run, as a user would paste it."""

import ast
import runpy
import warnings

import pytest

from conformance import spec
from conformance.remedies import remedies

OFFERED = [(name, remedy) for name, each in remedies().items() for remedy in each]
SCRIPTS = [
    pytest.param(script, id=f"{name}-{remedy.clauses[0]}-{kind}", marks=pytest.mark.framework(name))
    for name, remedy in OFFERED
    for kind, script in remedy.scripts().items()
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_script_runs_with_no_error_and_no_warning(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # These are about the framework's own upkeep, and Python hides them from its users.
        for category in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        runpy.run_path("script.py", run_name="__main__")
    assert [str(each.message) for each in caught] == []


@pytest.mark.parametrize(("name", "remedy"), OFFERED, ids=lambda x: getattr(x, "clauses", [x])[0])
def test_the_remedy_is_whole(name, remedy):
    assert set(remedy.clauses) <= spec.suite_clauses().keys()
    assert remedy.problem.endswith(".") and remedy.advice.endswith(".")
    for script in remedy.scripts().values():
        assert isinstance(ast.parse(script).body[-1], ast.Assert)
        assert "conformance" not in script
