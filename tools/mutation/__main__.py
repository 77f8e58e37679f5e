"""python -m tools.mutation: count the mutants that the suite kills. Needs mutmut, and fork."""

import argparse
import contextlib
import json
import sys
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from zlib import crc32

from tools.mutation.killing import in_fork, killer_of, take_survey
from tools.mutation.mutants import ROOT, TARGETS, Mutant, mutants_of

TARGET_SCORE = 0.95
RESULTS = ROOT / "build/mutation.json"
EXPLANATIONS = Path(__file__).with_name("survivors.toml")
KINDS = ("equivalent", "speed", "wording", "unspecified")


def read_explanations() -> dict[str, str]:
    """The kind that survivors.toml gives each pattern."""
    groups = tomllib.loads(EXPLANATIONS.read_text())["group"]
    for group in groups:
        if group["kind"] not in KINDS or not group["why"]:
            sys.exit(f"{EXPLANATIONS}: a group needs a `why`, and a `kind` among {KINDS}")
    return {pattern: group["kind"] for group in groups for pattern in group["mutants"]}


def matches(mutant: Mutant, pattern: str) -> bool:
    return fnmatchcase(mutant.name, pattern.replace("[", "[[]"))


def explanation_of(mutant: Mutant, explanations: dict[str, str]) -> str:
    """Why a survivor changes nothing that SPEC.md promises, or "" if nobody has shown that."""
    if mutant.in_message:
        return "wording"
    return next((kind for pattern, kind in explanations.items() if matches(mutant, pattern)), "")


def report(mutants: list[Mutant], killers: dict[str, str], explanations: dict[str, str]) -> float:
    """Print the scores, and give the adjusted one."""
    survivors = [mutant for mutant in mutants if not killers[mutant.name]]
    kind_of = {mutant.name: explanation_of(mutant, explanations) for mutant in survivors}
    for name in (name for name, kind in kind_of.items() if not kind):
        print(f"unexplained: {name}")
    kinds, killed = Counter(kind_of.values()), len(mutants) - len(survivors)
    print("survivors:", *(f"{kinds[kind]} {kind}," for kind in KINDS), f"{kinds['']} unexplained")
    totals = {
        "raw": len(mutants),
        "adjusted, with unspecified counted against it": killed + kinds[""] + kinds["unspecified"],
        "adjusted": killed + kinds[""],
    }
    for label, total in totals.items():
        print(f"{label}: {killed} of {total} killed ({killed / total:.1%})")
    return killed / totals["adjusted"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.mutation", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument(
        "--resume", action="store_true", help="try only new mutants and unexplained survivors"
    )
    parser.add_argument("--most", type=int, help="cases for a mutant: quicker, and kills fewer")
    parser.add_argument("--sample", type=int, help="try only this many, the same on every run")
    options = parser.parse_args()
    explanations = read_explanations()
    with contextlib.chdir(ROOT):
        mutants = [mutant for path in TARGETS for mutant in mutants_of(path)]
    for pattern in explanations:
        if not any(matches(mutant, pattern) for mutant in mutants):
            print(f"explains no mutant: {pattern}")
    mutants = sorted(mutants, key=lambda mutant: crc32(mutant.name.encode()))[: options.sample]
    if (survey := in_fork(take_survey)) is None:
        return 2
    killers = json.loads(RESULTS.read_text()) if options.resume and RESULTS.exists() else {}
    due = [
        mutant
        for mutant in mutants
        if mutant.name not in killers
        or not (killers[mutant.name] or explanation_of(mutant, explanations))
    ]
    RESULTS.parent.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda m: killer_of(m, survey.cases_for(m)[: options.most]), due)
        for count, (mutant, killer) in enumerate(zip(due, found, strict=True), start=1):
            killers[mutant.name] = killer
            RESULTS.write_text(json.dumps(killers, indent=0))
            print(f"\r{count} of {len(due)}", end="", file=sys.stderr)
    print(file=sys.stderr)
    return int(report(mutants, killers, explanations) < TARGET_SCORE)


if __name__ == "__main__":
    sys.exit(main())
