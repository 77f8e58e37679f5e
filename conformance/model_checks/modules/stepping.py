"""`author.second-step` and `author.optimizer`: training goes on, and moves every parameter."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from conformance.model_checks.errors import ModelError, NotApplicable, NotTried
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.copying import Copier
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.harness.tracing import ForwardTrace
from conformance.model_checks.harness.values import same_values
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import counted, mode_name, prefixes, subtrees


def second_step(subject: CheckedModel) -> Iterator[Finding]:
    modes, backend = subject.modes(), subject.backend
    yield from [x for mode in modes for x in _overwritten_input(subject, mode)][:1]
    model = subject.copy().set_mode(modes[0])
    before = model.fingerprints() if subject.traits.is_pure else {}
    model.run(gradients=True)
    written = set(model.changed_since(before) if before else ())
    for name in filter(written.__contains__, subject.trainable):
        around = [x for x in model.layers.values() if x.path in ("", *prefixes(name))]
        yield Finding(
            name,
            "is trained, and the forward writes to it too",
            "the optimizer and the forward undo each other's work, or the write is lost",
            f"compute with a local value, or {subject.traits.repairs.unsaved}",
            # As a built-in spectral norm does.
            is_warning=not any(
                subject.is_users(x.layer, subject.traits.forward) for x in around[-2:]
            ),
        )
    kept = _kept_graphs(model)
    try:
        values = model.run(gradients=True).values
    except ModelError as error:
        problem = f"raised {error.quoted} in a second step"
        repair = "detach what it keeps from one forward to the next"
        yield Finding(error.path, problem, "training stops there", repair)
        return

    def behind(path: str, item: Any) -> objects.Parts:
        is_end = item is not start and not backend.is_tensor(item) and item in kept
        yield from (
            (path, x) for x in (start if item is start else () if is_end else backend.sources(item))
        )

    # A backward frees its graph, so no later graph may lead into it.
    now = _kept_graphs(model)
    start = [*values, *(node for node in now if node not in kept)]
    nodes = [x for _, x in objects.reach("", start, behind)][1:]
    paths = [kept[node] for node in nodes if not backend.is_tensor(node) and node in kept]
    paths += [path for node, path in now.items() if node not in kept and len(now) > len(kept)]
    for path in paths:
        yield Finding(
            path,
            "carries the graph of one step into the next",
            "the second backward raises, or memory grows with every step",
            "store it detached, or reset it in call=",
        )


def _kept_graphs(model: ModelCopy) -> dict[Any, str]:
    """The path of each computed tensor that the model holds, by its node in the graph."""
    backend = model.backend
    tensors = [(path, item) for path, item in model.held() if backend.is_tensor(item)]
    return {node: path for path, item in tensors for node in backend.sources(item)}


def _overwritten_input(subject: CheckedModel, training: bool) -> Iterator[Finding]:
    backend = subject.backend

    def tensors(value: object) -> dict[str, Any]:
        return dict(backend.tensors_in(value))

    def changed(now: dict[str, Any]) -> list[str]:
        kept = [path for path in before if path in now]
        return [x for x in kept if not same_values(backend.array(before[x]), backend.array(now[x]))]

    given, before = subject.inputs(), tensors(subject.example.root)
    passed = tensors(given)
    run = subject.copy().set_mode(training).run(given)
    # What the forward writes to and gives back, such as a cache, is its to fill.
    after, returned = tensors(given), {id(each) for each in run.values}
    is_cache = [path for path in after if id(after[path]) in returned and path.count(".")]
    overwritten = set(changed(passed)).difference(is_cache)
    if not overwritten and not set(changed(after)).difference(is_cache):
        return
    passed, places = tensors(given := subject.inputs()), list[str]()
    trace = ForwardTrace(True, lambda event: places.extend([event.path] * bool(changed(passed))))
    subject.copy().set_mode(training).run(given, trace=trace)
    yield Finding(
        next(iter(places), ""),
        f"{'writes to' if overwritten else 'replaces a tensor in'} the model's input, "
        f"in {mode_name(training)}",
        "the caller's data change, and the next epoch sees other values",
        "work on a copy, or turn `inplace` off",
        is_warning=not overwritten,
    )


def optimizer(subject: CheckedModel) -> Iterator[Finding]:
    if subject.traits.interface or subject.traits.is_pure:
        if subject.options.optimized is not None:
            raise TypeError(f"optimizer= cannot be used with {subject.traits.name}; leave it out")
        raise NotApplicable(f"an optimizer of {subject.traits.name} is given the whole model")
    if subject.options.optimized is None:
        raise NotTried("pass optimizer=, the optimizer that trains it")
    copy = Copier(subject.original)
    listing = subject.backend.describe(copy.of(subject.original.root)).parameters
    known = [copy.of(x) for x in subject.options.optimized if id(x) in subject.original.parts]
    counts, trainable = Counter(map(id, known)), set(subject.trainable)
    times = {name: counts[id(tensor)] for name, tensor in listing if name in trainable}
    foreign = len(subject.options.optimized) - sum(counts[id(x)] for _, x in listing)
    instead = f", which holds {counted(foreign, 'tensor')} that the model doesn't" * bool(foreign)
    for name, part in subtrees([name for name in times if not times[name]], times).items():
        repair = "make the optimizer after the last change to the model, or freeze it"
        yield Finding(
            name, f"is not in the optimizer{instead}", "it never trains", repair, part=part
        )
    for name, part in subtrees([name for name in times if times[name] > 1], times).items():
        problem = f"is in the optimizer {times[name]} times"
        yield Finding(name, problem, "each step moves it that often", "list it once", part=part)
