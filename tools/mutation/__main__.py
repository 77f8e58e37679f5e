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

from tools.mutation.killing import all_checks, in_fork, killer_of, take_survey
from tools.mutation.mutants import ROOT, TARGETS, Mutant, mutants_of

TARGET_SCORE = 0.95
RESULTS = ROOT / "build/mutation.json"


def explanation_of(mutant: Mutant, groups: list[dict[str, str]]) -> str:
    """Why a survivor changes nothing that SPEC.md promises, or "" if nobody has shown that."""
    for group in groups:
        for pattern in group["mutants"]:
            if fnmatchcase(mutant.name, pattern.replace("[", "[[]")):
                return group["kind"]
    return "wording" if mutant.in_message else ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.mutation", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument(
        "--resume", action="store_true", help="try only new mutants and unexplained survivors"
    )
    parser.add_argument("--most", type=int, help="cases for a mutant: quicker, and kills fewer")
    options = parser.parse_args()
    groups = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text()).get("group", [])
    with contextlib.chdir(ROOT):
        mutants = [mutant for path in TARGETS for mutant in mutants_of(path)]
    checks = all_checks()
    if (survey := in_fork(lambda: take_survey(checks))) is None:
        return 2
    killers = json.loads(RESULTS.read_text()) if options.resume and RESULTS.exists() else {}
    due = [
        mutant
        for mutant in mutants
        if mutant.name not in killers
        or not (killers[mutant.name] or explanation_of(mutant, groups))
    ]
    RESULTS.parent.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda m: killer_of(m, survey.cases_for(m)[: options.most], checks), due)
        for count, (mutant, killer) in enumerate(zip(due, found, strict=True), start=1):
            killers[mutant.name] = killer
            RESULTS.write_text(json.dumps(killers, indent=0))
            print(f"\r{count} of {len(due)}", end="", file=sys.stderr)
    print(file=sys.stderr)

    survivors = {m.name: explanation_of(m, groups) for m in mutants if not killers[m.name]}
    for name in (name for name, kind in survivors.items() if not kind):
        print(f"unexplained: {name}")
    kinds = Counter(survivors.values())
    killed = len(mutants) - len(survivors)
    relevant = killed + kinds[""]
    print(f"raw: {killed} of {len(mutants)} killed ({killed / len(mutants):.1%})")
    print("explained:", ", ".join(f"{count} {kind}" for kind, count in kinds.items() if kind))
    print(f"adjusted: {killed} of {relevant} killed ({killed / relevant:.1%})")
    return int(killed / relevant < TARGET_SCORE)


if __name__ == "__main__":
    sys.exit(main())
