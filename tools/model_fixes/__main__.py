"""Confirms each real fix on a release before and one after it, and says if the checks find it."""

import argparse
import json
import runpy
import subprocess
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from tools.fixes.releases import ROOT, variables_for
from tools.model_fixes.environments import overlay_of, python_of

SECONDS = 600


def run_side(file: Path, framework: str, requirements: list[str], lines_only: bool) -> dict:
    python = python_of(framework)
    paths = {"PYTHONPATH": f"{overlay_of(python, requirements)}:{ROOT}", "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [python, "-m", "tools.model_fixes.side", file, report]
        command += ["--lines-only"] if lines_only else []
        options = {"cwd": folder, "env": variables_for(framework) | paths, "timeout": SECONDS}
        try:
            done = subprocess.run(command, capture_output=True, text=True, **options)
            death = {"error": f"status {done.returncode}", "text": done.stderr}
            death = death if done.returncode else {}
        except subprocess.TimeoutExpired:
            death = {"error": f"no answer in {SECONDS} seconds"}
        return (json.loads(report.read_text()) if report.exists() else {}) | death


def judge(before: dict, after: dict) -> tuple[str, dict[str, str]]:
    """The outcome, and the findings that the fix took away."""
    if "error" in before or "error" in after:
        return "error", {}
    for outcome, level in ("found", "broken"), ("warned", "warnings"):
        left = after["broken"] | after[level]
        if gone := {place: text for place, text in before[level].items() if place not in left}:
            return outcome, gone
    return "missed", {}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.model_fixes", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these: a fix, a library or a framework")
    flag = parser.add_argument
    flag("--set-aside", action="store_true", help="take the third that no check was written for")
    flag("--verbose", action="store_true", help="print the whole result of both releases")
    flag = parser.add_mutually_exclusive_group().add_argument
    flag("--must-find", action="store_true", help="fail unless the checks find them all")
    flag("--lines-only", action="store_true", help="run is_sound(), and not the checks")
    return parser.parse_args(arguments)


def select(folder: Path, names: list[str]) -> dict[Path, dict]:
    fixes = {file: runpy.run_path(str(file)) for file in sorted(folder.glob("*.py"))}
    known = {f: {f.stem, f.stem.rpartition("_")[0], fixes[f]["FRAMEWORK"]} for f in fixes}
    if unknown := set(names).difference(*known.values()):
        raise SystemExit(f"There is no fix {min(unknown)} in {folder}.")
    return {file: fix for file, fix in fixes.items() if not names or known[file] & set(names)}


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    folder = Path(__file__).with_name("set_aside" if options.set_aside else "working")
    fixes, counts = select(folder, options.names), Counter[str]()
    for file, fix in fixes.items():
        before, after = (
            run_side(file, fix["FRAMEWORK"], fix[side], options.lines_only)
            for side in ("BEFORE", "AFTER")
        )
        if (sound := (before.get("sound"), after.get("sound"))) != (False, True):
            outcome, gone = "NOT SHOWN", {"is_sound() before and after": str(sound)}
        elif options.lines_only:
            outcome, gone = "error" if "error" in before | after else "shown", {}
        else:
            outcome, gone = judge(before, after)
        counts[outcome] += 1
        print(f"{file.stem}: {outcome}. {' '.join(fix['__doc__'].split())}", flush=True)
        remarks = [f"{place}: {text}" for place, text in gone.items()]
        for level in "broken", "warnings":
            remarks += [f"{level} after: {at}: {x}" for at, x in after.get(level, {}).items()]
        for name, side in ("before", before), ("after", after):
            remarks += [f"error {name}: {side['error']}"] if "error" in side else []
            if options.verbose and "text" in side:
                print(textwrap.indent(f"{name}:\n{side['text']}", "  | "))
        for remark in remarks:
            print("   ", textwrap.shorten(remark, 300), flush=True)
    print(f"\nOf {len(fixes)}:", ", ".join(f"{n} {name}" for name, n in sorted(counts.items())))
    failed = len(fixes) - counts["found"] if options.must_find else counts["NOT SHOWN"]
    return int(bool(failed or counts["error"]))


if __name__ == "__main__":
    raise SystemExit(main())
