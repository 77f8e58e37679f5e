"""Run check_module on real models, and confirm what it says with their framework alone.

Exits with 1 if a finding is not confirmed, a known fault is missed, or a check fails or changes
its model.
"""

import argparse
import fcntl
import json
import sys
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tools.sweep.examine import Record, Worker
from tools.sweep.families import FAMILIES, FRAMEWORKS, builders, framework_of

# What CI runs: those that once raised a false alarm, and those with a known fault.
SAMPLE = {
    "torch": "compile-mlp checkpoint-reentrant spectral_norm prune bfloat16-encoder jagged "
    "transformer lstm quantization-aware",
    "peft": "lora dora c3a prefix_tuning",
    "diffusers": "AutoencoderKL AutoencoderTiny DiTTransformer2DModel",
    "lightning": "WithMetrics-fitted LightningTransformer",
    "e3nn": "Linear",
    "stable_baselines3": "DQN-MlpPolicy",
    "torch_geometric": "GCN",
    "vector_quantize_pytorch": "VectorQuantize",
    "zuko": "MAF",
    "timm": "convnext resnet vision_transformer",
    "transformers": "bert big_bird gemma2 gpt2 levit llama llava mamba mixtral qwen3 reformer "
    "switch_transformers t5 vit whisper",
    "keras_hub": "Bert GPT2CausalLM",
    "tunix": "qwen3",
    "jraphx": "GCN",
    "eqx_zoo": "qwen3",
    "pdequinox": "ClassicResNet",
    "mlx_lm": "llama mamba",
}
KNOWN_FAULTS = {
    "peft/c3a": "author.functions",
    "diffusers/AutoencoderTiny": "author.reached",
    "transformers/levit": "author.round-trip",
}


def faults(name: str, record: Record) -> Iterator[str]:
    """What the check did wrong on this model."""
    if "failed" in record:
        yield record["failed"]
    findings = record.get("findings", {})
    yield from (f"{duty} is not confirmed" for duty, is_true in findings.items() if not is_true)
    if name in KNOWN_FAULTS and KNOWN_FAULTS[name] not in findings | record.get("warnings", {}):
        yield f"its fault under {KNOWN_FAULTS[name]} was missed"


def report(records: dict[str, Record]) -> None:
    print("\n| family | tried | built | quiet | with warnings only | with findings |")
    print("|---" * 6 + "|")
    for family in (*dict.fromkeys(name.partition("/")[0] for name in records), ""):
        tried = [each for name, each in records.items() if family in ("", name.partition("/")[0])]
        checked = [each for each in tried if "findings" in each]
        loud = sum(bool(each["findings"]) for each in checked)
        quiet = sum(not each["findings"] and not each["warnings"] for each in checked)
        built = sum("unbuilt" not in each for each in tried)
        counts = (len(tried), built, quiet, len(checked) - quiet - loud, loud)
        print(f"| {family or 'all'} | {' | '.join(map(str, counts))} |")
    print("\n| duty | kind | models | confirmed |\n|---|---|---|---|")
    for kind in ("findings", "warnings"):
        tally = Counter(pair for each in records.values() for pair in each.get(kind, {}).items())
        for duty in sorted({duty for duty, _ in tally}):
            total = tally[duty, True] + tally[duty, False]
            print(f"| `{duty}` | {kind[:-1]} | {total} | {tally[duty, True]} |")
    unjudged = Counter(duty for each in records.values() for duty in each.get("not judged", ()))
    print(f"\nnot judged: {dict(unjudged)}")


def selected(patterns: list[str], frameworks: list[str]) -> Iterator[str]:
    """A family that a pattern names in full is taken whatever its framework."""
    starts = [pattern.partition("/")[0] for pattern in patterns]
    for family in FAMILIES:
        is_asked = framework_of(family) in frameworks
        if family in starts or (is_asked and any(fnmatchcase(family, each) for each in starts)):
            names = (f"{family}/{name}" for name in builders(family))
            yield from (name for name in names if any(fnmatchcase(name, p) for p in patterns))


def shared(results: Path | None, new: dict[str, Record]) -> dict[str, Record]:
    """Add to the file, which other sweeps may be using, and give all that it holds."""
    if results is None:
        return new
    with results.open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if new:
            print(json.dumps(new), file=file)
            return new
        file.seek(0)
        return {name: each for line in file for name, each in json.loads(line).items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.sweep", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*/*"], help="such as 'timm/*' or '*/llama'"
    )
    parser.add_argument(
        "--results",
        type=Path,
        help="add to this file, and skip the models in it; sweeps that run at once may share it",
    )
    parser.add_argument("--sample", action="store_true", help="the few dozen that CI runs")
    parser.add_argument(
        "--framework",
        action="append",
        choices=FRAMEWORKS,
        help="the one whose families --sample and '*' stand for, torch by default; may be repeated",
    )
    options = parser.parse_args()
    frameworks = options.framework or ["torch"]
    if options.sample:
        sample = {f: names for f, names in SAMPLE.items() if framework_of(f) in frameworks}
        options.patterns = [f"{f}/{name}" for f, names in sample.items() for name in names.split()]
    known, records, worker = shared(options.results, {}), {}, Worker()
    for name in selected(options.patterns, frameworks):
        if name not in known:
            known |= shared(options.results, {name: worker.examine(name)})
        records[name] = record = known[name]
        said = [*record.get("findings", ()), *(f"({d})" for d in record.get("warnings", ()))]
        said += [key for key in ("refused", "failed") if key in record]
        print(name, "not built" if "unbuilt" in record else " ".join(said), flush=True)
    worker.close()
    report(records)
    problems = [
        f"{name}: {fault}" for name, each in records.items() for fault in faults(name, each)
    ]
    problems += [
        f"{pattern}: no such model was built"
        for pattern in options.patterns
        if all("unbuilt" in each for name, each in records.items() if fnmatchcase(name, pattern))
    ]
    print(*problems, sep="\n", file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
