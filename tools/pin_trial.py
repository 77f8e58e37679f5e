"""Try API pins on real packages: `python tools/pin_trial.py [--second-python PYTHON]`.

Each package of pin_trial.toml is pinned twice, in different environments. Each pair of releases is
checked, and the breaks are compared with griffe's and with those that the changelog announces.
Fails if two pins differ, or if a patch release has a break that is not listed as true or false.
Needs uv, which installs the releases under build/.
"""

import argparse
import difflib
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build" / "pin-trial"
BREAKS = ("breaks callers", "breaks implementers")
COLUMNS = ("breaks", "false", "griffe's", "announced", "found", "found by griffe", "type changes")
ENVIRONMENTS = (
    {"PYTHONHASHSEED": "1", "TZ": "UTC", "LC_ALL": "C.UTF-8", "TERM": "xterm-256color"},
    {"PYTHONHASHSEED": "2", "TZ": "Asia/Tokyo", "LC_ALL": "C", "TERM": "dumb", "COLUMNS": "33"}
    | {"CI": "true", "NO_COLOR": "1", "DEBUG": "1", "USER": "other", "PYTHONOPTIMIZE": "2"},
)
GRIFFE = """
import griffe, json, sys
def load(path, *packages):
    loader = griffe.GriffeLoader(search_paths=[path])
    loaded = [loader.load(package) for package in packages]
    loader.resolve_aliases(implicit=True)
    return loaded[-1]
old, new = (load(path, *sys.argv[3:]) for path in sys.argv[1:3])
found = griffe.find_breaking_changes(old, new)
print(json.dumps(sorted({f"{one.obj.path}: {one.explain()}" for one in found})))
"""


def install(release: str, python: str = sys.executable) -> Path:
    folder = WORK / ("first" if python == sys.executable else "second") / release
    if not folder.exists():
        uv = [os.environ.get("UV", "uv"), "pip", "install", "-q", "--python", python]
        subprocess.run([*uv, "--target", f"{folder}.part", release], check=True)
        Path(f"{folder}.part").rename(folder)
    return folder


def run(python: str, path: list[Path], arguments: list[Any], environment: int = 0) -> str:
    """With nothing to import but `path` and the standard library, in a new folder and home."""
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "PYTHONPATH": os.pathsep.join(map(str, path))}
        done = subprocess.run(
            [python, "-S", *arguments],
            env=ENVIRONMENTS[environment] | variables,
            cwd=home,
            capture_output=True,
            text=True,
        )
    if done.returncode > 1 or not done.stdout:
        sys.exit(f"{path[0].name} failed:\n{done.stderr}")
    return done.stdout


def pin(package: dict[str, Any], version: str, python: str, environment: int) -> Path:
    folder = install(f"{package['name']}=={version}", python)
    file = folder.with_name(f"{folder.name}.{environment}.txt")
    file.unlink(missing_ok=True)
    options = [f"--exclude={pattern}" for pattern in package.get("exclude", [])]
    command = ["-m", "conformance", "surface", "pin", module_of(package), file, *options]
    run(python, [folder, ROOT], command, environment)
    return file


def module_of(package: dict[str, Any]) -> str:
    return str(package.get("module", package["name"]))


def differences(first: Path, second: Path) -> list[str]:
    texts = (file.read_text(encoding="utf-8").splitlines() for file in (first, second))
    return [line[:160] for line in difflib.unified_diff(*texts, n=0) if line[0] != "@"][2:]


def is_steady(package: dict[str, Any], second_python: str | None) -> bool:
    version = package["version"]
    first = pin(package, version, sys.executable, 0)
    lines = differences(first, pin(package, version, sys.executable, 1))
    print(
        f"{package['name']} {version}: {len(lines)} lines differ between runs", *lines, sep="\n  "
    )
    if second_python:  # no failure, since a package may define other names there
        others = differences(first, pin(package, version, second_python, 1))
        print(f"  {len(others)} on the second Python", *others, sep="\n    ")
    return not lines


def compare(package: dict[str, Any], pair: dict[str, Any]) -> tuple[str, list[int], bool]:
    """Its group, its row of the table, and whether it passes."""
    module = module_of(package)
    old, new = (install(f"{package['name']}=={pair[side]}") for side in ("old", "new"))
    file = pin(package, pair["old"], sys.executable, 0)
    command = ["-m", "conformance", "surface", "check", module, file, "--format=json"]
    findings = json.loads(run(sys.executable, [new, ROOT], command, 1))["findings"]
    ours = [f"{f['name']}: {f['what']} {f['also']}" for f in findings if f["verdict"] in BREAKS]
    type_changes = sum(f["verdict"] == "breaks type checks" for f in findings)
    tool = install("griffe==2.4.1")
    theirs = json.loads(
        run(sys.executable, [tool], ["-c", GRIFFE, old, new, *package.get("built_on", []), module])
    )

    def has(lines: list[str], words: str) -> bool:
        return any(all(word in line for word in words.split()) for line in lines)

    announced = pair.get("announced", [])
    found = [sum(has(lines, words) for words in announced) for lines in (ours, theirs)]
    false = [line for line in ours if any(has([line], words) for words in pair.get("false", {}))]
    cells = [len(ours), len(false), len(theirs), len(announced), *found, type_changes]
    print(f"| {package['name']} {pair['old']} to {pair['new']} |", *(f"{n} |" for n in cells))
    for words in announced:
        if not has(ours, words):
            print(f"  missed: {words}")
    is_patch = pair["old"].split(".")[:2] == pair["new"].split(".")[:2]
    judged = [*pair.get("true", {}), *pair.get("false", {})]
    unjudged = [line for line in ours if is_patch and not any(has([line], w) for w in judged)]
    for line in unjudged:
        print(f"  not known to be a break: {line}")
    return "unmet" if pair.get("unmet") else "patch" if is_patch else "other", cells, not unjudged


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="try these packages only")
    parser.add_argument("--second-python", help="also compare the pins with this interpreter's")
    given = parser.parse_args()
    packages = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["package"]
    if unknown := set(given.names) - {package["name"] for package in packages}:
        parser.error(f"pin_trial.toml has no {', '.join(sorted(unknown))}")
    packages = [
        package for package in packages if package["name"] in given.names or not given.names
    ]
    steady = [is_steady(package, given.second_python) for package in packages]
    print(f"\n{sum(steady)} of {len(steady)} packages have the same pin in both runs.\n")
    print("| releases |", *(f"{column} |" for column in COLUMNS))
    print("|---" * (1 + len(COLUMNS)) + "|")
    rows = [compare(package, pair) for package in packages for pair in package.get("pair", [])]
    for kind in ("patch", "other", "unmet"):
        group = [cells for its_kind, cells, _ in rows if its_kind == kind]
        print(
            f"| {len(group)} {kind} releases |", *(f"{sum(n)} |" for n in zip(*group, strict=True))
        )
    return 0 if all(steady) and all(passes for _, _, passes in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
