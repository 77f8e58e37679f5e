"""Each edit is one module of a single package, which is pinned once and checked once."""

import contextlib
import inspect
import itertools
from pathlib import Path

import pytest

from conformance.surface.changes import Context, Effect
from conformance.surface.check import check, pin
from conformance.surface.compare_calls import compare_signatures
from tests.surface.edits import CHANGES
from tests.surface.edits.parts import ADDITION, PREAMBLE


def write_version(names, version):
    Path("lib").mkdir(exist_ok=True)
    for name in names:
        Path("lib", f"{name}.py").write_text(PREAMBLE + CHANGES[name][version])


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("edits")):
        write_version(CHANGES, 0)
        pin("lib", Path("api.txt"), [], [], timeout=300)
        write_version(CHANGES, 1)
        return check("lib", Path("api.txt")).changes


@pytest.mark.parametrize("name", CHANGES)
def test_an_edit_is_reported_as_what_it_is(changes, name):
    expected = CHANGES[name][2:]
    own = [change for change in changes if change.name.startswith(f"lib.{name}.")]
    found = {change.name.removeprefix(f"lib.{name}."): change for change in own}
    gravest = {member: effect for effect, member, _ in expected[::-1]}
    assert {member: change.effect.value for member, change in found.items()} == gravest, own
    assert len(own) == len(found)
    for _, member, words in expected:
        assert words in str(found[member])


@pytest.mark.parametrize(("folder", "count"), [("format1", 78), ("format2", 120)])
def test_a_pin_in_an_earlier_format_holds_and_catches_what_it_caught(write, folder, count):
    file = Path(__file__).parent / folder / "edits.txt"
    names = {line.split()[0][4:] for line in file.read_text().splitlines() if line} & CHANGES.keys()
    write_version(names, 0)
    assert check("lib", file).changes == []
    write_version(names, 1)
    changes = check("lib", file).changes
    broken = {change.name.split(".")[1] for change in changes if change.effect.value != ADDITION}
    expected = {name for name in names if any(e != ADDITION for e, _, _ in CHANGES[name][2:])}
    # Format 1 has the value of the run.
    assert broken == expected | ({"table_filled_later"} if folder == "format1" else set())
    assert len(broken) == count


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
        if all(e is Effect.ADDITION for e, _ in compare_signatures(old, new, Context())):
            harmless += 1
            for index, (rest, is_plain) in results[old].items():
                if is_plain:
                    assert results[new].get(index, [None])[0] == rest, (old, new, calls[index])
    assert harmless > 100
