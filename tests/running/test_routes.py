"""A fault that only a second route has is found, named, marked and replayed."""

import re

import pytest

from conformance import spec
from conformance.adapters import lookup

ADAPTERS = """
from conformance.adapters import Adapter, PackageAdapter


class Thawing(Adapter):
    def load_state_dict(self, module, state):
        "module.restore(state)"
        super().load_state_dict(module, state)
        module.set_requires_grad(True)


class Plain(PackageAdapter):
    package = "reference"


class Routed(Plain):
    routes = {"restore": Thawing}


class Idle(Plain):
    routes = {"same": type("Same", (Adapter,), {})}
"""
SURVIVES = "--clause=freeze.survives-load"


@pytest.fixture
def impl(tmp_path):
    (tmp_path / "mine.py").write_text(ADAPTERS)
    return "--impl=mine.py:{}".format


def test_the_verdict_names_the_route_and_its_call(run, impl):
    done = run(impl("Routed"), SURVIVES, "--clause=walk.order", "--report=out.json")
    verdict = done.verdict("freeze.survives-load")
    assert (verdict["route"], verdict["silent"]) == ("restore", True)
    assert verdict["routes"] == {"default": "pass", "restore": "silent"}
    assert "module.restore(state)" in verdict["native_calls"]
    assert "on the route 'restore'" in done.output and done.status == 1
    assert "routes" not in done.verdict("walk.order")


def test_a_replay_takes_the_route_and_is_red_without_it(run, impl):
    run(impl("Routed"), SURVIVES, "--report=out.json")
    assert "on the route 'restore'" in run(impl("Routed"), "--replay=out.json").output
    done = run(impl("Plain"), "--replay=out.json", "--report=out.json")
    assert done.status != 0
    assert done.verdict("freeze.survives-load")["detail"] == "it has no route 'restore'"


def test_a_route_that_changes_nothing_is_refused(run, impl):
    done = run(impl("Idle"))
    assert done.status == 4 and "the route 'same' changes no operation" in done.output


def test_a_lenient_route_is_not_asked_to_refuse(run):
    done = run("--clause=checkpoint.missing", "--clause=load.lenient", "--report=out.json")
    assert done.status == 0
    assert done.verdict("load.lenient")["routes"] == {"lenient": "pass"}


def test_portable_leaves_out_own_design_and_nothing_else(run):
    done = run("--portable", "--collect-only")
    portable = [each for each in spec.suite_clauses().values() if not each.is_own_design]
    assert done.output.count(".py::test_") == len(portable) < len(spec.suite_clauses())
    assert {"api", "default"}.isdisjoint(each.area for each in portable)


@pytest.mark.parametrize("starts", [True, False])
def test_a_release_that_is_too_old_gets_one_line(monkeypatch, starts):
    monkeypatch.setitem(lookup.SHIPPED, "old", lookup.Shipped("Missing", "numpy", "999"))
    line = r"numpy \S+ is older than 999, the oldest that is supported, [^\n]*$"
    if starts:
        monkeypatch.setattr(lookup, "_instantiate", lambda impl: lookup.Adapter())
        assert re.match(line, lookup.find_adapter("old").caution)
    else:
        with pytest.raises(lookup.AdapterError, match=line):
            lookup.find_adapter("old")


def test_a_loader_with_no_waivers_fails_no_clause_for_the_route_that_it_lacks(run, package):
    impl = package("import reference\ndef load(module, path): return reference.load(module, path)")
    done = run(impl, "--clause=checkpoint.overwrite", "--clause=load.lenient", "--report=out.json")
    assert done.status == 0 and done.verdict("load.lenient")["verdict"] == "unsupported"
