"""python -m tools.mutation: count the mutants that the suite kills. Needs mutmut, and fork."""

import argparse
import contextlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from zlib import crc32

from tools.mutation.killing import in_fork, killer_of, take_survey
from tools.mutation.mutants import ROOT, TARGETS, Mutant, mutants_of

RESULTS = ROOT / "build/mutation.json"


def report(mutants: list[Mutant], killers: dict[str, str]) -> None:
    survivors = [mutant for mutant in mutants if not killers[mutant.name]]
    unworded = sorted(mutant.name for mutant in survivors if not mutant.in_message)
    print(*unworded, sep="\n")
    killed = len(mutants) - len(survivors)
    print(f"{killed} of {len(mutants)} killed. {len(unworded)} survivors are listed above")
    print(f"{len(survivors) - len(unworded)} more change only the text of an error")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.mutation", description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--resume", action="store_true", help="skip the mutants of the last run")
    parser.add_argument("--most", type=int, help="cases for a mutant: quicker, and kills fewer")
    parser.add_argument("--sample", type=int, help="try only this many, the same on every run")
    options = parser.parse_args()
    with contextlib.chdir(ROOT):
        mutants = [mutant for path in TARGETS for mutant in mutants_of(path)]
    mutants = sorted(mutants, key=lambda mutant: crc32(mutant.name.encode()))[: options.sample]
    if (survey := in_fork(take_survey)) is None:
        return 2
    killers = json.loads(RESULTS.read_text()) if options.resume and RESULTS.exists() else {}
    due = [mutant for mutant in mutants if mutant.name not in killers]
    RESULTS.parent.mkdir(exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda m: killer_of(m, survey.cases_for(m)[: options.most]), due)
        for count, (mutant, killer) in enumerate(zip(due, found, strict=True), start=1):
            killers[mutant.name] = killer
            RESULTS.write_text(json.dumps(killers, indent=0))
            print(f"\r{count} of {len(due)}", end="", file=sys.stderr)
    print(file=sys.stderr)
    report(mutants, killers)
    return 0


if __name__ == "__main__":
    sys.exit(main())
