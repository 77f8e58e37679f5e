"""`nn-conformance COMMAND`, or `python -m conformance COMMAND`."""

import importlib
import os
import sys

_COMMANDS = {
    "run": ("conformance.runner.cli", "judge an implementation against SPEC.md"),
    "report": ("conformance.reporting.cli", "show and compare the reports of runs"),
    "smoke": ("conformance.smoke", "find the miswired operations of an adapter"),
    "needs": ("conformance.runner.needs", "list what each clause needs of an adapter"),
    "compare": (
        "conformance.model_checks.ports.cli",
        "compare the records of a model and its port",
    ),
    "surface": ("conformance.surface.cli", "pin a package's public API, or check it"),
}


def main(arguments: list[str]) -> int:
    if arguments and arguments[0] in _COMMANDS:
        return int(importlib.import_module(_COMMANDS[arguments[0]][0]).main(arguments[1:]))
    asked_for_help = arguments[:1] in (["-h"], ["--help"])
    lines = ["usage: nn-conformance COMMAND [--help]", ""]
    lines += [f"  {name:<9}{purpose}" for name, (_, purpose) in _COMMANDS.items()]
    print("\n".join(lines), file=sys.stdout if asked_for_help else sys.stderr)
    return 0 if asked_for_help else 2


def script() -> int:
    """Finds modules in the current folder, as `python -m` does, but never in place of us."""
    try:
        sys.path.append(os.getcwd())
        importlib.import_module("conformance.console").harden_streams()
        return main(sys.argv[1:])
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(script())
