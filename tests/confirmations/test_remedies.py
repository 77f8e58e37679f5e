"""Every script that a report shows is run, as a user would paste it."""

import re
import runpy
import tempfile
from pathlib import Path

import pytest

from conformance import spec
from conformance.remedies import remedies
from conformance.worker.warning import Warned

OFFERED = [(name, remedy) for name, each in remedies().items() for remedy in each]


def scripts(language):
    return [
        pytest.param(
            name,
            script,
            id=f"{name}-{remedy.clauses[0]}-{kind}",
            marks=pytest.mark.framework(name if language == "python" else "bridges"),
        )
        for name, remedy in OFFERED
        for kind, script in remedy.scripts().items()
        if remedy.language == language
    ]


@pytest.mark.parametrize(("name", "script"), scripts("python"))
def test_the_script_runs_cleanly_and_leaves_the_users_folder_alone(
    name, script, tmp_path, monkeypatch
):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    with Warned().listening() as warnings:
        runpy.run_path(str(tmp_path / "script.py"), run_name="__main__")
    assert (warnings, Path.cwd(), [*project.iterdir()]) == ([], project, [])


@pytest.mark.parametrize(("name", "script"), scripts("rust"))
def test_the_rust_script_runs_with_no_error_and_no_warning(name, script, run_rust):
    assert run_rust(name.removesuffix("-ai"), f"fn main() {{\n{script}}}\n") == (0, "")


@pytest.mark.parametrize(("name", "script"), scripts("js"))
def test_the_js_script_runs_with_no_error_and_no_warning(name, script, run_js):
    assert run_js(name, script) == (0, "")


@pytest.mark.parametrize("name", remedies())
def test_each_remedy_is_whole_and_answers_clauses_of_its_own(name):
    answered = [id for remedy in remedies()[name] for id in remedy.clauses]
    assert sorted(answered) == sorted(spec.suite_clauses().keys() & answered)
    for remedy in remedies()[name]:
        assert remedy.problem.endswith(".") and remedy.advice.endswith(".")
        for body in filter(None, (remedy.shows, remedy.avoids)):
            assert re.search(r"^assert", body, re.MULTILINE), body
            assert "conformance" not in remedy.setup + body
