"""Checks one port, sound and then with each mistake, and prints what was named."""

import copy
import importlib
import textwrap
from collections import Counter

import numpy as np

import reference as nn
from conformance import check_port
from tools.ports import cost
from tools.ports.pair import Pair
from tools.ports.planting import Mistake


def mistakes_of(name: str) -> list[Mistake]:
    module = importlib.import_module(f"tools.ports.{name}.mistakes")
    return [each for each in vars(module).values() if isinstance(each, Mistake)]


def passes(name: str, pair: Pair) -> bool:
    pair.forward_both()
    # What the check imports is no cost of the model's.
    check_port(tiny := nn.Linear(3, 3), tiny, np.eye(3))
    results = []
    peak = cost.peak_bytes(lambda: results.append(pair.check(pair.port)))
    check = cost.seconds(lambda: pair.check(pair.port), 1)
    forward = cost.seconds(pair.forward_both, 5)
    print(f"{name}, sound: {'FAILS' if results[0].broken else 'passes'}")
    print(textwrap.indent(str(results[0]), "  | "))
    print(f"    CPU time: {check:.2f} s, {check / forward:.0f} times a forward of both models")
    print(
        f"    peak memory: {peak / 2**20:.0f} MiB more, {peak / pair.weight_bytes:.2f} times "
        "the weights of both",
        flush=True,
    )
    return not results[0].broken


def outcome_of(mistake: Mistake, pair: Pair, verbose: bool) -> str:
    mistake.plant(port := copy.deepcopy(pair.port))
    try:
        result = pair.check(port)
    except ValueError as error:
        print(f"{mistake.name}: no verdict. {error}", flush=True)
        return "no verdict"
    finding = next(iter(result.broken.get("author.port", [])), None)
    outcome = "missed" if not finding else "right" if finding.path == mistake.path else "elsewhere"
    print(f"{mistake.name} ({mistake.kind}): {outcome}. {mistake.plant.__doc__}\n    {mistake.url}")
    print(f"    expected {mistake.path!r}, named {repr(finding.path) if finding else 'none'}")
    if finding:
        print(f"    it {finding.problem}\n    cause: {finding.repair}")
    if verbose or outcome != "right":
        print(textwrap.indent(str(result), "  | "))
    print(end="", flush=True)
    return outcome


def measure(name: str, only: set[str], verbose: bool, repeats: int) -> tuple[bool, Counter[str]]:
    """Whether the sound port passes, and the outcomes of its mistakes: all, if `only` is empty."""
    # First, since it lets torchvision load, which timm and transformers both import.
    importlib.import_module("tools.sweep.native.pytorch")
    pair = importlib.import_module(f"tools.ports.{name}").load(repeats)
    sound = passes(name, pair)
    chosen = [each for each in mistakes_of(name) if not only or each.name in only]
    chosen = chosen if repeats == 1 else []
    return sound, Counter(outcome_of(each, pair, verbose) for each in chosen)
