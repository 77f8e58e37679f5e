"""Print the tables of docs/benchmarks.md."""

import argparse
import os

# The libraries read these as they are imported.
for variable in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{variable}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="take the best of this many")
    parser.add_argument("--only", default="", metavar="TEXT", help="the rows that contain TEXT")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    from benchmarks import growth, memory, peaks, speed

    print(speed.setting(options.rounds))
    for table in (speed, peaks, growth, memory):
        names = [name for name in table.ROWS if options.only in name]
        if names:
            print(f"\n| {' | '.join(table.COLUMNS)} |\n|{'---|' * len(table.COLUMNS)}")
        for name in names:
            print(f"| {name} | {' | '.join(table.measure(name, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
