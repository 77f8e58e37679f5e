"""Each edit is one module of a single package, which is pinned once and checked once."""

import contextlib
import inspect
import itertools

import pytest

from conformance.surface.changes import Effect
from conformance.surface.check import check, pin
from conformance.surface.compare_calls import compare_signatures
from tests.surface.edits import CHANGES, PREAMBLE


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    package, file = folder / "lib", folder / "api.txt"
    package.mkdir()

    def write_version(version):
        for name, edit in CHANGES.items():
            (package / f"{name}.py").write_text(PREAMBLE + edit[version])

    with contextlib.chdir(folder):
        write_version(0)
        pin("lib", file, [], [], timeout=300)
        write_version(1)
        return check("lib", file, False, None, timeout=300).report.splitlines()


@pytest.mark.parametrize("name", CHANGES)
def test_an_edit_is_reported_as_what_it_is(report, name):
    expected = CHANGES[name][2:]
    lines = [line.split(": ", 2) for line in report if not line.startswith("note")]
    found = [line for line in lines if len(line) == 3 and line[1].startswith(f"lib.{name}.")]
    assert [line[:2] for line in found] == [[e, f"lib.{name}.{n}"] for e, n, _ in expected], found
    for line, (_, _, words) in zip(found, expected, strict=True):
        assert words in line[2]


def test_no_signature_change_that_breaks_a_call_is_an_addition():
    """Python's own calls are the oracle, for all signatures with parameters `a` and `b`."""
    functions = {}
    parts = ["a", "a=0", "b", "b=0", "/", "*", "*rest", "**more"]
    for size in range(5):
        for chosen in itertools.permutations(parts, size):
            text = f"({', '.join(chosen)})"
            with contextlib.suppress(SyntaxError):
                functions[text] = eval(f"lambda {text[1:-1]}: locals()")
    calls = [
        (range(1, count + 1), dict.fromkeys(keywords, "keyword"))
        for count in range(4)
        for keywords in ("", "a", "b", "ab", "z")
    ]

    def outcomes(function):
        parameters = inspect.signature(function).parameters
        for index, (arguments, keywords) in enumerate(calls):
            # Any new named parameter takes its keyword away from **more; that is no break.
            named = {n for n, p in parameters.items() if p.kind is not p.POSITIONAL_ONLY}
            with contextlib.suppress(TypeError):
                received = function(*arguments, **keywords)
                yield index, (received.get("rest", ()), set(keywords) <= named | {"z"})

    results = {text: dict(outcomes(function)) for text, function in functions.items()}
    harmless = 0
    for old, new in itertools.islice(itertools.permutations(functions, 2), 0, None, 3):
        if all(e is Effect.ADDITION for e, _ in compare_signatures(old, new, Effect.ADDITION, {})):
            harmless += 1
            for index, (rest, is_plain) in results[old].items():
                if is_plain:
                    assert results[new].get(index, [None])[0] == rest, (old, new, calls[index])
    assert harmless > 100
