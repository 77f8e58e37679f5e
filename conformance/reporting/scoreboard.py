"""Several reports side by side: what every format shows, before any of them lays it out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance import spec
from conformance.reporting import wording
from conformance.reporting.causes import causes
from conformance.reporting.report import Report, Verdict

COUNTED = ("silent causes", *wording.NAMES.values(), wording.NOT_RUN, wording.OWN_DESIGN)
MAX_NAME = 200


@dataclass(frozen=True, eq=False)
class Column:
    """One report."""

    report: Report
    title: str
    """The implementation and its version, and the file where those are not enough."""
    heading: str
    """The name alone, where no other column has it."""

    def verdict(self, clause_id: str) -> Verdict | None:
        return self.report.clauses.get(clause_id)

    def settings(self) -> dict[str, str]:
        """What the verdicts depend on besides the implementation."""
        found = {"spec_version": self.report.spec_version, **self.report.run}
        return {name: str(value) for name, value in found.items()}


@dataclass(frozen=True)
class Scoreboard:
    columns: list[Column]
    areas: dict[str, list[str]]
    """The clauses that any report has, in SPEC.md's order. Unknown ones follow in their area."""

    def clause_ids(self) -> list[str]:
        return [clause_id for members in self.areas.values() for clause_id in members]

    def concerning(self, area: str) -> list[str]:
        """The area's own clauses, and then those of other areas that concern it."""
        others = {id for id, clause in spec.clauses().items() if clause.also == area}
        return [*self.areas.get(area, []), *(id for id in self.clause_ids() if id in others)]

    def counts(self, column: Column) -> list[str]:
        """One entry for each of COUNTED."""
        verdicts = column.report.clauses
        own = {id for id, clause in spec.suite_clauses().items() if clause.is_own_design}
        counted = [v for id, v in verdicts.items() if id not in own or v.verdict == "error"]
        apart = Counter(verdict.verdict for id, verdict in verdicts.items() if id in own)
        counts = wording.count_standings(counted)
        passes, *others = (str(counts[name]) for name in wording.STANDINGS)
        if in_part := sum(map(wording.is_partial_pass, counted)):
            passes += f" ({in_part} in part)"
        # Against the whole of SPEC.md, so that a run of three clauses doesn't look clean.
        not_run = {*spec.suite_clauses(), *self.clause_ids()} - verdicts.keys() - own
        kept = f"{apart['pass']} of {apart['pass'] + apart['fail']}"
        return [str(len(causes(column.report, "silent"))), passes, *others, str(len(not_run)), kept]

    def caveats(self) -> list[str]:
        lines = [
            f"{column.title} was judged against version "
            f"{wording.one_line(column.report.spec_version, MAX_NAME)} of SPEC.md. "
            f"This release has version {spec.version()}."
            for column in self.columns
            if column.report.spec_version != spec.version()
        ]
        lines += [
            f"{column.title} is a replay, with one stored case for each clause."
            for column in self.columns
            if column.report.run.get("examples") == 0
        ]
        return lines

    def credits(self) -> list[str]:
        return [f"{each.title}: {line}" for each in self.columns for line in borrowed(each.report)]


def borrowed(report: Report) -> list[str]:
    """A sentence for each other library whose code some verdicts are about."""
    by_library: dict[str, Counter[str]] = {}
    for verdict in report.clauses.values():
        if verdict.code_of:
            by_library.setdefault(verdict.code_of, Counter())[verdict.verdict] += 1
    return [
        f"{count['pass']} of the passes and {count['fail']} of the failures are about "
        f"{wording.one_line(library, MAX_NAME)}'s code."
        for library, count in by_library.items()
    ]


def scoreboard(reports: Sequence[tuple[Path, Report]]) -> Scoreboard:
    names = [wording.one_line(report.implementation.name, MAX_NAME) for _, report in reports]
    titles = [
        wording.one_line(f"{name} {report.implementation.version}", MAX_NAME)
        for name, (_, report) in zip(names, reports, strict=True)
    ]
    files = [wording.one_line(path.name, MAX_NAME) for path, _ in reports]
    same_title, same_file = Counter(titles), Counter(zip(titles, files, strict=True))
    columns = []
    for at, (_, report) in enumerate(reports):
        title = titles[at]
        if same_title[title] > 1:
            title += f" ({files[at] if same_file[title, files[at]] == 1 else f'run {at + 1}'})"
        columns.append(Column(report, title, names[at] if names.count(names[at]) == 1 else title))

    present = dict.fromkeys(clause_id for _, report in reports for clause_id in report.clauses)
    areas: dict[str, list[str]] = {}
    for clause_id in dict.fromkeys([*spec.clauses(), *present]):
        if clause_id in present:
            areas.setdefault(spec.area_of(clause_id), []).append(clause_id)
    return Scoreboard(columns, areas)
