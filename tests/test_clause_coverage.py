"""Every clause has a test and a broken implementation, and every test has a clause."""

from collections import Counter

from conformance import spec
from tests.broken import BREAKS
from tests.broken.suite import contract_tests

CLAUSES = spec.suite_clauses()


def test_the_tests_of_each_clause_stand_in_one_file():
    """Otherwise the order of imports would say which of them is the main one."""
    files = {
        (check.clause_id, check.body.__module__) for check in contract_tests().values() if check
    }
    counts = Counter(clause_id for clause_id, _ in files)
    assert {id: counts[id] for id in CLAUSES if counts[id] != 1} == {}


def test_every_contract_test_cites_a_clause_of_the_specification():
    cited = {name: check and check.clause_id for name, check in contract_tests().items()}
    assert {name: id for name, id in cited.items() if id not in CLAUSES} == {}


def test_every_clause_has_a_broken_implementation_that_is_caught():
    assert CLAUSES.keys() - {bug.clause_id for bug in BREAKS} == set()
