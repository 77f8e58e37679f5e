"""Checks real ports, sound and with planted mistakes, and says if the right layers are named."""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tools.ports.measure import measure

PORTS = ("minilm", "resnet", "smollm")
SAMPLE = {"layer_norm_epsilon", "unscaled_scores"}
REQUIRED_SHARE = 0.9


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.ports", description=__doc__)
    flag = parser.add_argument
    flag("names", nargs="*", help=f"only these ports, of {', '.join(PORTS)}")
    flag("--sample", action="store_true", help="only minilm, with two of its mistakes")
    flag("--verbose", action="store_true", help="print the whole result of each mistake")
    flag(
        "--batch",
        type=int,
        default=1,
        help="time the sound ports on a batch this many times larger",
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.names).difference(PORTS):
        parser.error(f"there is no port {min(unknown)}")
    if options.sample and set(options.names) - {"minilm"}:
        parser.error("--sample is of minilm alone")
    return options


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    names, only = (["minilm"], SAMPLE) if options.sample else (options.names or PORTS, set())
    passed, counts = 0, Counter[str]()
    for name in names:
        # In a new process, or memory that an earlier port freed would hide this one's peak.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            sound, outcomes = pool.submit(
                measure, name, only, options.verbose, options.batch
            ).result()
        passed += sound
        counts += outcomes
    print(f"\nOf {len(names)} sound ports, {passed} pass.")
    print(f"Of {counts.total()} mistakes:", ", ".join(f"{n} {x}" for x, n in counts.most_common()))
    return int(passed < len(names) or counts["right"] < REQUIRED_SHARE * counts.total())


if __name__ == "__main__":
    raise SystemExit(main())
