"""Confirms each real fix on a release before and one after it, and says if the suite finds it."""

import argparse
import textwrap
from collections import Counter

from tools.fixes.corpus import SET_ASIDE, WORKING, Fix, read_fixes
from tools.fixes.judging import Outcome, explore, judge
from tools.fixes.native import confirm


def select(fixes: list[Fix], names: list[str]) -> list[Fix]:
    known = {name for fix in fixes for name in (fix.name, fix.framework)}
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"There is no fix {unknown[0]}. Choose from: {' '.join(sorted(known))}")
    return [fix for fix in fixes if not names or fix.name in names or fix.framework in names]


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.fixes", description=__doc__)
    parser.add_argument("names", nargs="*", help="only these: a fix, as mlx#3214, or a framework")
    parser.add_argument(
        "--set-aside",
        action="store_true",
        help="take the third that the suite was not widened for",
    )
    flag = parser.add_mutually_exclusive_group().add_argument
    flag("--must-find", action="store_true", help="fail unless the suite finds them all")
    flag("--lines-only", action="store_true", help="run the native lines, and not the suite")
    flag("--explore", action="store_true", help="run every clause, and list what a pair mends")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    fixes = select(read_fixes(SET_ASIDE if options.set_aside else WORKING), options.names)
    problems = confirm(fixes)
    counts = Counter[Outcome]()
    for fix, problem in problems.items():
        print(f"{fix.name}, {fix.before} to {fix.after}: {fix.bug}")
        _say(f"lines: NOT SHOWN. {problem}" if problem else "lines: fail before, and pass after")
        if problem or options.lines_only:
            continue
        if options.explore:
            _say("\n".join(explore(fix)) or "No failure of any clause is gone.")
            continue
        outcome, remark = judge(fix)
        counts[outcome] += 1
        _say(f"suite: {outcome}\n{textwrap.shorten(remark, 300)}")
    shown = sum(not problem for problem in problems.values())
    print(f"\nThe native lines show {shown} of {len(fixes)}.")
    if counts:
        print(f"The suite finds {counts[Outcome.FOUND]} of {len(fixes)}.")
        _say("\n".join(f"{each}: {counts[each]}" for each in Outcome if counts[each]))
    return int((counts[Outcome.FOUND] if options.must_find else shown) < len(fixes))


def _say(text: str) -> None:
    print(textwrap.indent(text.strip(), "    "), flush=True)


if __name__ == "__main__":
    raise SystemExit(main())
