"""Reports for the tests, and the reading of what the command makes of them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

STORED = Path(__file__).with_name("format-1.json")
RELEASE = Path(__file__).with_name("release")
"""What release 0.1.0 wrote of six clauses of PyTorch. Never regenerate these."""
HOSTILE = [
    "<script>document.title = 'owned'</script><img src=x onerror=alert(1)>",
    '"></td></tr></table></pre></code><h1>out</h1><!--',
    "a | b \\| c \\\\| `d` ``e`` **f** _g_ ~~h~~ $i$ &lt; \\",
    "[link](x) ![image](x) <x:y> http://x.invalid www.x.invalid me@x.invalid :smile:",
    "# heading #",
    "1. item",
    "- item",
]

PASS = {"verdict": "pass", "detail": "held on 30 cases", "cases_judged": 30}
PARTIAL = PASS | {"detail": "3 not judged: no cycles", "cases_judged": 9, "cases_unjudged": 3}
UNSUPPORTED = {"verdict": "unsupported", "detail": "it has no such call"}
ERROR = {"verdict": "error", "detail": "NameError in the adapter"}
DIFFERS = {"verdict": "fail", "detail": "both", "expected": "no root", "observed": "the root"}
CRASH = {"verdict": "fail", "detail": "both", "crash": True, "observed": "a hang"}
SILENT = {
    "verdict": "fail",
    "detail": "both",
    "silent": True,
    "expected": "the old values",
    "observed": "w is [7., 8.]",
    "case_text": "tree = #0 probe w[2]\n         a: #1 probe",
    "native_calls": ["model.restore(state)", "model.dump()"],
    "note": "Its manual says so.",
    "rerun": "python -m conformance run --impl one --clause load.rollback",
}
MIXED = {
    "load.missing-key": PASS,
    "load.shape": PARTIAL,
    "load.rollback": SILENT,
    "walk.no-root": DIFFERS,
    "walk.cycle": ERROR,
    "tape.reset": UNSUPPORTED,
}


def report(clauses, name="one", version="1.0", **more):
    implementation = {"name": name, "version": version}
    fields = {"format": 1, "spec_version": "1.0", "implementation": implementation}
    return fields | {"clauses": clauses} | more


def hostile_reports(text):
    """Two runs, with `text` in every place where a report has any."""
    fields = ("detail", "expected", "observed", "case_text", "note", "rerun")
    verdict = SILENT | dict.fromkeys(fields, text) | {"native_calls": [text]}
    warned = verdict | {"silent": False, "warnings": [text], "code_of": text}
    return [
        report({text: PASS, "load.shape": PASS}, text, text, run={text: 1}),
        report(
            {text: verdict, f"{text}.x": verdict, f"{text}.y": warned},
            text,
            "2",
            run={text: text},
            spec_version=text,
        ),
    ]


def write(folder, reports):
    paths = [folder / f"{number}.json" for number in range(len(reports))]
    for path, content in zip(paths, reports, strict=True):
        path.write_text(json.dumps(content), encoding="utf-8")
    return paths


@dataclass
class Shown:
    terminal: str
    markdown: str
    html: str
    page: Path

    def row(self, first_cell):
        """The rest of the terminal's first row that begins with this."""
        rows = (re.split(r"  +", line) for line in self.terminal.splitlines())
        return next(row[1:] for row in rows if row[0] == first_cell)

    def everywhere(self):
        return self.terminal, self.markdown, self.html
