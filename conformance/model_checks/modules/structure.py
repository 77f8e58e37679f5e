"""`author.names` and `author.stable-children`: the listings agree with each other."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from conformance.model_checks.backends.base import LayerInfo
from conformance.model_checks.errors import ModelError, NotApplicable, users_code
from conformance.model_checks.harness import objects
from conformance.model_checks.harness.model import ModelCopy
from conformance.model_checks.harness.subject import CheckedModel
from conformance.model_checks.result import Finding
from conformance.model_checks.wording import joined


def names(subject: CheckedModel) -> Iterator[Finding]:
    model = subject.copy()
    if not model.parameters() and len(model.layers) == 1:
        raise NotApplicable("it lists no parameters and no children")
    for info in model.layers.values():
        for kind, listing in (("parameters", info.parameters), ("children", info.children)):
            for name, count in Counter(name for name, _ in listing).items():
                if count > 1:
                    yield Finding(
                        joined(info.path, name),
                        f"is the name of {count} {kind}",
                        "only one of them can be saved and loaded",
                        "give each a name of its own",
                    )
        yield from _prefixes(model, info)
    first_names: dict[int, str] = {}
    for name, tensor in model.parameters() if subject.traits.is_tree else ():
        if (first := first_names.setdefault(id(tensor), name)) != name and tensor.ndim > 1:
            problem = f"is the same array as `{first}`, but a tree shares nothing"
            repair = "hold it once, or tie the two with eqx.nn.Shared"
            yield Finding(name, problem, "the two part at the first step", repair, True)


def _prefixes(model: ModelCopy, info: LayerInfo) -> Iterator[Finding]:
    listed = {(name, id(tensor)) for name, tensor in info.parameters}
    first_name = {id(tensor): name for name, tensor in reversed(info.parameters)}
    below = [(n, x) for n, child in info.children if (x := model.layers.get(id(child)))]
    expected = [(prefix, n, x) for prefix, child in below for n, x in child.parameters]
    # A shared parameter needs the right name under only one of its holders.
    well_named = {id(x) for prefix, name, x in expected if (f"{prefix}.{name}", id(x)) in listed}
    blamed = set()
    for prefix, name, tensor in expected:
        if id(tensor) not in first_name or id(tensor) in well_named or prefix in blamed:
            continue
        if not _leads_to(model, info, first_name[id(tensor)], tensor):
            blamed.add(prefix)
            yield Finding(
                joined(info.path, prefix),
                f"has its `{name}` listed as `{first_name[id(tensor)]}`",
                "a key made from its path reaches the wrong layer or none",
                f"list it as `{prefix}.{name}`, or rename the child",
            )


def _leads_to(model: ModelCopy, info: LayerInfo, name: str, tensor: object) -> bool:
    """Whether `name` is a path through children to a layer that holds the tensor itself."""
    while step := next((c for c in info.children if name.startswith(f"{c[0]}.")), None):
        if id(step[1]) not in model.layers:
            return False
        info, name = model.layers[id(step[1])], name.removeprefix(f"{step[0]}.")
    own = [value for _, value in objects.holdings(info.layer)]
    return any(item is tensor for _, item in objects.reach("", own, model.within_layer))


def stable_children(subject: CheckedModel) -> Iterator[Finding]:
    model, backend = subject.copy(), subject.backend
    infos, blamed = list(model.layers.values()), set()
    events: dict[str, Callable[[], object]] = {
        "from one call to the next": lambda: None,
        "during a freeze": lambda: backend.set_trainable(model.root, False),
        "when it is unfrozen": lambda: backend.set_trainable(model.root, True),
        "after a forward in training mode": lambda: model.set_mode(True).run(),
        "after a forward in evaluation mode": lambda: model.set_mode(False).run(),
    }
    for when, event in events.items():
        with suppress(ModelError, NotApplicable):  # Other checks report that.
            event()
        for info in infos:
            if info not in blamed and (finding := _instability(subject, info, when)):
                blamed.add(info)
                yield finding
    if not blamed and not any(info.children for info in infos):
        raise NotApplicable("it has no children")


def _instability(subject: CheckedModel, info: LayerInfo, when: str) -> Finding | None:
    repair = "make the children once, in __init__, and always list those"
    now, adapter = subject.backend.describe(info.layer), subject.traits.interface
    if not objects.same_listing(now.children, info.children):
        problem = f"has other children {when}"
        same_names = [name for name, _ in now.children] == [name for name, _ in info.children]
        # Where a rollback goes by the children, new ones are lost to it in any case.
        if same_names and not adapter and objects.same_listing(now.parameters, info.parameters):
            consequence = "hooks on the old ones, and references to them, are left behind"
            return Finding(info.path, problem, consequence, repair, is_warning=True)
        consequence = "an optimizer or a rollback that listed them earlier misses the new ones"
        return Finding(info.path, problem, consequence, repair)
    if not adapter:
        return None
    try:
        with users_code("listing its children"):
            listings = [list(x(info.layer)) for x in (adapter.children, adapter.children_mut)]
    except ModelError as error:
        problem = f"raised {error.quoted} when listing its children"
        return Finding(info.path, problem, "it cannot be walked or frozen", repair)
    if objects.same_listing(*listings):
        return None
    problem = "gives other objects, names or order from children_mut than from children"
    repair = "return the same listing from both"
    return Finding(info.path, problem, "a container refuses to freeze it", repair)
