"""`author.names` and `author.stable-children`: the listings agree with each other."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

from conformance.author import graph
from conformance.author.result import Finding, NotApplicable, joined, quoted
from conformance.author.trial import ModuleTrial, Node, holdings, same_listing


def names(trial: ModuleTrial) -> Iterator[Finding]:
    if not trial.parameters() and not trial.root.children:
        raise NotApplicable("it lists no parameters and no children")
    for node in trial.nodes.values():
        for kind, listing in (("parameters", node.parameters), ("children", node.children)):
            for name, count in Counter(name for name, _ in listing).items():
                if count > 1:
                    yield Finding(
                        joined(node.path, name),
                        f"is the name of {count} {kind}",
                        "only one of them can be saved and loaded",
                        "give each a name of its own",
                    )
        yield from _prefixes(trial, node)


def _prefixes(trial: ModuleTrial, node: Node) -> Iterator[Finding]:
    listed = {(name, id(tensor)) for name, tensor in node.parameters}
    first_name = {id(tensor): name for name, tensor in reversed(node.parameters)}
    below = [(name, trial.nodes[id(c)]) for name, c in node.children if id(c) in trial.nodes]
    # A shared parameter needs the right name under only one of its holders.
    well_named = {
        id(tensor)
        for prefix, child in below
        for name, tensor in child.parameters
        if (f"{prefix}.{name}", id(tensor)) in listed
    }
    for prefix, child in below:
        for name, tensor in child.parameters:
            if id(tensor) not in first_name or id(tensor) in well_named:
                continue
            if not _leads_to(trial, node, first_name[id(tensor)], tensor):
                yield Finding(
                    joined(node.path, prefix),
                    f"has its `{name}` listed as `{first_name[id(tensor)]}`",
                    "a key made from its path reaches the wrong layer or none",
                    f"list it as `{prefix}.{name}`, or rename the child",
                )
                break


def _leads_to(trial: ModuleTrial, node: Node, name: str, tensor: object) -> bool:
    """Whether `name` is a path through children to a module that holds the tensor itself."""
    while step := next((c for c in node.children if name.startswith(f"{c[0]}.")), None):
        if id(step[1]) not in trial.nodes:
            return False
        node, name = trial.nodes[id(step[1])], name.removeprefix(f"{step[0]}.")
    framework = trial.framework

    def is_it(item: object) -> bool:
        return item is tensor or framework.parameter_in(item) is tensor

    def ends_search(item: object) -> bool:
        return is_it(item) or isinstance(item, framework.module)

    held = graph.find("", [value for _, value in holdings(node.module)], ends_search)
    return any(is_it(item) for _, item in held)


def stable_children(trial: ModuleTrial) -> Iterator[Finding]:
    adapter, model = trial.adapter, trial.model
    events: dict[str, Callable[[], object]] = {
        "from one call to the next": lambda: None,
        "during a freeze": lambda: adapter.set_requires_grad(model, False),
        "when it is unfrozen": lambda: adapter.set_requires_grad(model, True),
        "after a forward in training mode": lambda: trial.run(True),
        "after a forward in evaluation mode": lambda: trial.run(False),
    }
    blamed = set()
    for when, event in events.items():
        # A freeze or a forward that raises is for other duties to report.
        with suppress(Exception):
            event()
        for node in trial.nodes.values():
            if node not in blamed and (finding := _instability(trial, node, when)):
                blamed.add(node)
                yield finding
    if not blamed and not trial.root.children:
        raise NotApplicable("it has no children")


def _keeps_names_and_parameters(trial: ModuleTrial, node: Node) -> bool:
    """As when a layer swaps one kind of attention for another. A rollback needs the objects."""
    now = trial.survey(node.module)[id(node.module)]
    return (
        not trial.framework.has_module_flags
        and dict(now.children).keys() == dict(node.children).keys()
        and same_listing(now.parameters, node.parameters)
    )


def _instability(trial: ModuleTrial, node: Node, when: str) -> Finding | None:
    repair = "make the children once, in __init__, and always list those"
    has_mutable = trial.framework.has_children_mut
    try:
        now = [(str(name), child) for name, child in trial.adapter.children(node.module)]
        mutable = list(trial.adapter.children_mut(node.module)) if has_mutable else now
    except Exception as error:
        problem = f"raised {quoted(error)} when listing its children"
        return Finding(node.path, problem, "it cannot be walked or frozen", repair)
    if not same_listing(now, node.children):
        problem = f"has other children {when}"
        if _keeps_names_and_parameters(trial, node):
            consequence = "hooks on the old ones, and references to them, are left behind"
            return Finding(node.path, problem, consequence, repair, is_warning=True)
        consequence = "an optimizer or a rollback that listed them earlier misses the new ones"
        return Finding(node.path, problem, consequence, repair)
    if not same_listing(now, mutable):
        return Finding(
            node.path,
            "gives other objects, names or order from children_mut than from children",
            "a container refuses to freeze it",
            "return the same listing from both",
        )
    return None
