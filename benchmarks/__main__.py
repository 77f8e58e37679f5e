"""Print the tables of docs/benchmarks.md."""

import argparse
import importlib
import os

# The libraries read these as they are imported.
for variable in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

# Each is imported in its turn: transformers leaves holes in the heap, which slow whichever tree
# of 10,000 layers is built first.
TABLES = ("speed", "growth", "memory", "language", "peaks")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="take the best of this many")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows that contain TEXT")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    from benchmarks import speed

    print(speed.setting(options.rounds))
    for table in (importlib.import_module(f"benchmarks.{each}") for each in options.tables):
        names = [name for name in table.ROWS if options.only in name]
        if names:
            print(f"\n| {' | '.join(table.COLUMNS)} |\n|{'---|' * len(table.COLUMNS)}")
        for name in names:
            print(f"| {name} | {' | '.join(table.measure(name, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
