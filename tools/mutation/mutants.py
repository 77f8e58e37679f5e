"""The mutants that mutmut makes of the reference's contract code."""

import ast
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mutmut.mutation.file_mutation import create_mutations

ROOT = Path(__file__).parents[2]
_MODULES = "module walking loading freezing state shortcut ties containers hooks layer registration"
_AUTODIFF = "tape gradients custom parameter"
TARGETS = [
    *(ROOT / f"reference/modules/{name}.py" for name in _MODULES.split()),
    *(ROOT / f"reference/autodiff/{name}.py" for name in _AUTODIFF.split()),
]


@dataclass(frozen=True)
class Mutant:
    name: str
    """file:function: the code before -> after. It doesn't move when other lines do."""
    path: Path
    source: str
    lines: range
    """A case can notice the mutant only if it runs one of these lines."""
    in_message: bool
    """Whether it changes only an argument of an exception that is raised."""


def mutants_of(path: Path) -> list[Mutant]:
    source = path.read_text()
    module, mutations, _, _ = create_mutations(str(path), source)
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
        owner = max(owners, key=lambda s: s.lineno, default=statement)
        mutated = module.deep_replace(mutation.original_node, mutation.mutated_node).code
        change = _difference(source, mutated)
        name = f"{path.stem}:{getattr(owner, 'name', '')}: {change}"
        seen[name] += 1
        is_header = isinstance(statement, ast.FunctionDef)
        first = statement.body[0].lineno if is_header else statement.lineno
        found.append(
            Mutant(
                name if seen[name] == 1 else f"{name} ({seen[name]})",
                path,
                mutated,
                range(first, (statement.end_lineno or first) + 1),
                isinstance(statement, ast.Raise) and _raises_a_class(statement),
            )
        )
    return found


def _start(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])


def _raises_a_class(statement: ast.Raise) -> bool:
    call = statement.exc
    return isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Error")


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
