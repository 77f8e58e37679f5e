"""What a cell or a cause opens to: the verdict, the remedy, the clause and the evidence."""

from xml.etree.ElementTree import Element

from conformance import spec
from conformance.remedies import Remedy
from conformance.reporting import wording
from conformance.reporting.page import words
from conformance.reporting.page.markup import Content, badge, definitions, prose, style_of, tag
from conformance.reporting.report import Verdict


def panel(
    id: str,
    title: str,
    clause_id: str,
    verdict: Verdict,
    remedy: Remedy | None,
    cause: Content,
    row: str,
) -> Element:
    """Closing it leads to its `row`."""
    name, remarks = wording.NAMES[wording.standing(verdict)], wording.remarks(verdict)
    meaning = wording.LEGEND[name]
    if wording.is_partial_pass(verdict):
        meaning = f"It passed on {verdict.cases_judged} cases, "
        meaning += f"and {verdict.cases_unjudged} could not be judged."
    particulars = wording.particulars(verdict)
    evidence = [
        (
            words.HEADINGS.get(heading, heading),
            _copyable(text) if heading == "again" else tag("pre", text, class_=heading),
        )
        for heading, text in particulars.items()
    ]
    key = words.key_to("\n".join([remarks, *particulars.values()]))
    return tag(
        "div",
        tag(
            "article",
            tag("a", "Close", href=f"#{row}", class_="close"),
            tag("h2", f"{title}: ", tag("code", clause_id)),
            tag("p", badge(name, style_of(wording.label(verdict))), f" {meaning}{remarks}", cause),
            *_remedy(remedy),
            _clause(spec.clauses().get(clause_id)),
            tag("p", *prose(key), class_="key") if key else "",
            definitions(evidence),
        ),
        id=id,
        class_="panel",
        role="dialog",
        aria_modal="true",
        aria_label=wording.one_line(f"{title}: {clause_id}", 300),
        tabindex="-1",
    )


def _remedy(remedy: Remedy | None) -> list[Element]:
    if remedy is None:
        return []
    scripts = {
        name: tag("section", tag("h3", wording.SCRIPTS[name]), _copyable(script))
        for name, script in remedy.scripts().items()
    }
    problem, advice = tag("p", *prose(remedy.problem)), tag("p", *prose(remedy.advice))
    return [
        tag("div", problem, class_="problem"),
        tag("div", advice, class_="advice"),
        *scripts.values(),
    ]


def _copyable(text: str) -> Element:
    """A text area, in which the keyboard can select and copy without the page's script."""
    rows = str(len(text.splitlines()) + 1)
    area = tag("textarea", text, readonly="", rows=rows, wrap="off", aria_label="Code")
    return tag("div", tag("button", "Copy"), area, class_="copyable")


def _clause(clause: spec.Clause | None) -> Element:
    if clause is None:
        return tag("p", f"Version {spec.version()} of SPEC.md doesn't have this clause.")
    notes = [words.OF_A_CLAUSE[clause.level], words.OF_A_CLAUSE[clause.risk]]
    notes += [words.OWN_DESIGN] * clause.is_own_design
    quote = tag("blockquote", tag("p", *prose(clause.text)), tag("small", " ".join(notes)))
    return tag("section", tag("h3", "What the clause asks"), quote)
