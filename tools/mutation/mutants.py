"""The mutants that mutmut makes of the reference's contract code."""

import ast
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import libcst
from mutmut.mutation.file_mutation import create_mutations

ROOT = Path(__file__).parents[2]
_MODULES = (
    "module walking dispatch parameters modes loading freezing state guards/ties containers hooks "
    "layer registration"
)
_AUTODIFF = "tape gradients custom parameter"
TARGETS = [
    *(ROOT / f"reference/modules/{name}.py" for name in _MODULES.split()),
    *(ROOT / f"reference/autodiff/{name}.py" for name in _AUTODIFF.split()),
]
# SPEC.md says what the errors of these functions must name, so no change to them is mere wording.
_BOUND_MESSAGES = ("check_keys", "run_backward", "check_count")


@dataclass(frozen=True)
class Mutant:
    name: str
    """file:function: the code before -> after. It doesn't move when other lines do."""
    path: Path
    source: str
    lines: range
    """A case can notice the mutant only if it runs one of these lines."""
    in_message: bool
    """Whether it changes only the text of an error that may say anything."""


def mutants_of(path: Path) -> list[Mutant]:
    source = path.read_text()
    # mutmut passes over decorated functions, so it is shown their decorators as comments.
    undecorated = re.sub(r"(?m)^( *)@", r"\1#@", source)
    module, mutations, _, _ = create_mutations(str(path), undecorated)
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    seen: Counter[str] = Counter()
    found = []
    for mutation in mutations:
        function, span = mutation.contained_by_top_level_function, mutation.source_span
        if function is None or span is None:
            continue
        around = [s for s in statements if _start(s) <= span.start_line <= (s.end_lineno or 0)]
        statement = max(around, key=lambda s: s.lineno)
        owners = [s for s in around if isinstance(s, ast.FunctionDef | ast.ClassDef)]
        owner = getattr(max(owners, key=lambda s: s.lineno, default=None), "name", "")
        tree = module.deep_replace(mutation.original_node, mutation.mutated_node)
        mutated = module.code_for_node(tree).replace("#@", "@")
        change = _difference(source, mutated)
        name = f"{path.stem}:{owner}: {change}"
        seen[name] += 1
        first = (statement.body[0] if isinstance(statement, ast.FunctionDef) else statement).lineno
        found.append(
            Mutant(
                name if seen[name] == 1 else f"{name} ({seen[name]})",
                path,
                mutated,
                range(first, (statement.end_lineno or first) + 1),
                owner not in _BOUND_MESSAGES and _is_wording(statement, mutation.original_node),
            )
        )
    return found


def _start(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])


def _is_wording(statement: ast.stmt, changed: libcst.CSTNode) -> bool:
    """A literal, a type's name or the whole message. Any other change might raise another error."""
    if not isinstance(statement, ast.Raise):
        return False
    if isinstance(changed, libcst.Call) and isinstance(changed.func, libcst.Name):
        return changed.func.value == "type" or changed.func.value.endswith("Error")
    return isinstance(changed, libcst.BaseString)


def _difference(source: str, mutated: str) -> str:
    """The words that differ, with two words of context on each side."""
    old, new = source.split(), mutated.split()
    start = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    end = 0
    while end < min(len(old), len(new)) - start and old[-1 - end] == new[-1 - end]:
        end += 1
    before, after = (
        " ".join(words[max(start - 2, 0) : len(words) - end + 2])[:90] for words in (old, new)
    )
    return f"{before} -> {after}"
