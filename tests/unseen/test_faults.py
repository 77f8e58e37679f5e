import pytest

from tests.unseen import first, second, third

FAULTS = [*first.FAULTS, *second.FAULTS, *third.FAULTS]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_the_fault_is_real(fault, monkeypatch):
    fault().check()
    fault().install(monkeypatch)
    with pytest.raises(AssertionError):
        fault().check()
