"""What a run calls silent, a crash or a warning, and how it tells of them."""

import json
import shutil

import pytest

from tests.reporting.support import RELEASE
from tests.running.conftest import package, run  # noqa: F401

# ruff: noqa: F811

LENIENT = """
    import logging, warnings
    strict = Module.load_state_dict
    def load_state_dict(self, state):
        own = self.state_dict()
        {always}
        if own.keys() - state.keys():
            {if_missing}
        strict(self, own | state)
    Module.load_state_dict = load_state_dict
"""
QUICK = ["--hypothesis-profile=unshrunk", "--report=out.json"]


def lenient(if_missing="pass", always="pass"):
    return LENIENT.format(if_missing=if_missing, always=always)


@pytest.mark.parametrize("call", ["warnings.warn", "logging.getLogger('mine').warning"])
def test_a_call_that_warns_is_not_silent(run, package, call):
    impl = package(lenient(f"{call}('keys are missing')", always="warnings.warn('it is slow')"))
    done = run(impl, "--clause=load.missing-key", *QUICK, PYTHONWARNINGS="ignore")
    verdict = done.verdict("load.missing-key")
    assert done.status == 1 and verdict["verdict"] == "fail" and verdict["silent"] is False
    assert [text.partition(": ")[2] for text in verdict["warnings"]] == ["keys are missing"]
    assert "keys are missing" in done.output and "0 silent causes" in done.output


@pytest.mark.parametrize(
    "code",
    [
        lenient(always="warnings.warn(f'loading {len(state)} tensors')"),
        lenient("warnings.warn('this will go', DeprecationWarning)"),
        lenient("len(own) > 2 and warnings.warn('keys are missing')"),
    ],
    ids=["in sound use too", "hidden from users", "on some models only"],
)
def test_another_warning_leaves_it_silent(run, package, code):
    verdict = run(package(code), "--clause=load.missing-key", *QUICK).verdict("load.missing-key")
    assert verdict["silent"] and "warnings" not in verdict


def test_a_stack_overflow_is_a_crash_whatever_the_risk_of_the_clause(run, package):
    impl = package("""
        def named_modules(self):
            found = []
            for name, child in self.children():
                found += [(name, child), *((f"{name}.{p}", m) for p, m in named_modules(child))]
            return found
        Module.named_modules = named_modules
    """)
    done = run(impl, "--clause=walk.cycle", "--clause=walk.deep", *QUICK)
    for clause_id in ("walk.cycle", "walk.deep"):
        verdict = done.verdict(clause_id)
        assert (verdict["verdict"], verdict["crash"], verdict["silent"]) == ("fail", True, False)
    assert "Crashes and hangs" in done.output and "Silent risks" not in done.output


CARELESS = """
    def load_state_dict(self, state):
        own = self.state_dict()
        for key in sorted(own):
            self.set_parameter(key, state[key].copy())
    Module.load_state_dict = load_state_dict
    walk = Module.named_modules
    Module.named_modules = lambda self: [("", self), *walk(self)]
"""
CHOSEN = [f"--clause={id}" for id in ("load.checks-first", "load.rollback", "walk.no-root")]


def test_a_run_leads_with_the_causes_and_gives_a_difference_one_line(run, package):
    done = run(package(CARELESS), *CHOSEN, *QUICK)
    assert done.verdict("load.rollback")["follows_from"] == "load.checks-first"
    assert done.verdict("load.rollback")["injected"]
    assert "injected" not in done.verdict("load.checks-first")
    lines = [
        "Silent risks: 1 cause, in 2 clauses",
        "load.checks-first (MUST): silent risk",
        "leads to: load.rollback (only with an injected fault)",
        "walk.no-root",
        "1 silent cause. Of 3 clauses: 2 silent, 1 differs.",
    ]
    assert sorted(lines, key=done.output.index) == lines
    assert done.output.count("expected:") == done.output.count("walk.no-root") == 1
    assert run("--impl=mine", *CHOSEN, *QUICK, "-vv").output.count("expected:") == 3


def test_a_known_failures_file_of_the_release_stays_green(run, package, tmp_path):
    """It lists as silent what is now a crash, and what now has a warning."""
    shutil.copy(RELEASE / "torch.txt", tmp_path / "known.txt")
    impl = package("""
        import warnings
        def load_state_dict(self, state):
            for key in sorted(self.state_dict()):
                try:
                    self.set_parameter(key, state[key].copy())
                except Exception:
                    warnings.warn("half loaded")
                    raise
        Module.load_state_dict = load_state_dict
        count = lambda self: sum(count(child) for _, child in self.children())
        Module.parameter_count = count
    """)
    clauses = ["--clause=load.rollback", "--clause=walk.cycle-everywhere"]
    done = run(impl, *clauses, "--known-failures=known.txt", *QUICK)
    assert done.status == 0, done.output
    assert done.verdict("walk.cycle-everywhere")["crash"]
    assert done.verdict("load.rollback")["warnings"]


def test_a_report_of_the_release_keeps_its_verdicts_and_is_grouped(show):
    shown = show(json.loads((RELEASE / "torch.json").read_text(encoding="utf-8")))
    assert shown.row("torch 2.14.1")[:6] == ["2", "0", "4", "0", "0", "1"]
    assert shown.row("torch 2.14.1")[-1] == "0 of 1"  # load.full-restore is counted apart.
    assert all("2 causes, in 5 clauses" in text for text in shown.everywhere())


def test_a_verdict_says_whose_code_it_is_about(run, tmp_path, show):
    (tmp_path / "adapter.py").write_text(
        "from conformance.adapters import PackageAdapter\n"
        "class Borrowing(PackageAdapter):\n"
        "    package = 'reference'\n"
        "    code_of = {'default': 'Base', 'default.empty': ''}\n"
    )
    done = run(
        "--impl=adapter.py:Borrowing", "--clause=default.mode", "--clause=default.empty", *QUICK
    )
    assert "code_of" not in done.verdict("default.empty")
    shown = show(json.loads((tmp_path / "out.json").read_text()))
    assert all("pass (Base)" in text for text in shown.everywhere())
    sentence = "1 of the passes and 0 of the failures are about Base"
    assert all(sentence in text for text in (done.output, *shown.everywhere()))
