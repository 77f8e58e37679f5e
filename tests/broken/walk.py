from reference import Layer
from tests.broken.plain import Freeze, Walk
from tests.broken.registry import breaks


@breaks("walk.children", "ModuleDict.children")
def dict_sorts_its_children(original, self):
    return sorted(original(self), key=lambda pair: pair[0])


@breaks("walk.children", "Sequential.children")
def indices_are_sorted_as_text(original, self):
    return sorted(original(self), key=lambda pair: pair[0])


@breaks("walk.children", "Layer.children")
def stateless_children_are_left_out(original, self):
    return [(name, child) for name, child in original(self) if child.named_parameters()]


@breaks("walk.children", "Sequential.children_mut")
def mutable_children_come_backwards(original, self):
    return original(self)[::-1]


@breaks("walk.order")
class BreadthFirst(Walk):
    def walk(self, root):
        return sorted(super().walk(root), key=lambda pair: pair[0].count("."))


@breaks("walk.order")
class SiblingsAreSorted(Walk):
    def children(self, module):
        return sorted(module.children(), key=lambda pair: pair[0])


@breaks("walk.order")
class PathHoldsOnlyTheParentsName(Walk):
    def walk(self, root):
        return [(".".join(path.split(".")[-2:]), child) for path, child in super().walk(root)]


@breaks("walk.no-root")
class RootComesFirst(Walk):
    def walk(self, root):
        return [("", root), *super().walk(root)]


@breaks("walk.no-root")
class RootIsNotMarkedAsSeen(Walk):
    def start(self, root):
        return []


@breaks("walk.cycle")
class KnowsOnlyCyclesThroughTheRoot(Walk):
    def is_seen(self, module, seen):
        return module is seen[0]


@breaks("walk.cycle")
class GivesUpOnTheSiblingsAfterACycle(Walk):
    def below(self, module, prefix, seen):
        for name, child in module.children():
            if self.is_seen(child, seen):
                return
            seen.append(child)
            yield prefix + name, child
            yield from self.below(child, f"{prefix}{name}.", seen)


@breaks("walk.shared")
class RemembersOnlyAncestors(Walk):
    def below(self, module, prefix, seen):
        for name, child in module.children():
            if not self.is_seen(child, seen):
                yield prefix + name, child
                yield from self.below(child, f"{prefix}{name}.", [*seen, child])


@breaks("walk.shared")
class ShallowestPathWins(Walk):
    def below(self, module, prefix, seen):
        fresh = []
        for name, child in module.children():
            if not self.is_seen(child, seen):
                seen.append(child)
                fresh.append((name, child))
        for name, child in fresh:
            yield prefix + name, child
            yield from self.below(child, f"{prefix}{name}.", seen)


@breaks("walk.identity")
class ComparesByEquality(Walk):
    def is_seen(self, module, seen):
        return module in seen


@breaks("walk.identity", harmless=True)
class HashesModules(Walk):
    def is_seen(self, module, seen):
        return super().is_seen(module, [other for other in seen if hash(other) == hash(module)])


@breaks("walk.identity")
class DropsFalsyChildren(Walk):
    def children(self, module):
        return [(n, child) for n, child in module.children() if isinstance(child, Layer) or child]


@breaks("walk.identity")
class FieldlessModulesShareAnAddress(Walk):
    def is_seen(self, module, seen):
        if hasattr(module, "__dict__"):
            return super().is_seen(module, seen)
        return any(type(other) is type(module) for other in seen)


@breaks("walk.cycle-everywhere", "Layer.set_training")
def mode_recurses(original, self, training):
    vars(self)["_nn_training"] = training
    for _, child in self.children():
        child.set_training(training)


@breaks("walk.cycle-everywhere", "Layer.parameter_count")
def count_recurses(original, self):
    own = sum(parameter.value.size for parameter in self._parameters.values())
    return own + sum(child.parameter_count() for _, child in self.children())


@breaks("walk.cycle-everywhere", "Layer.__repr__")
def printing_recurses(original, self):
    return ", ".join([child.__repr__() for _, child in self.children()])


@breaks("walk.cycle-everywhere")
class FreezeRecurses(Freeze):
    pass


@breaks("walk.deep")
class Recurses(Walk):
    pass


@breaks("walk.deep", "Module.named_modules")
def stops_at_a_depth_limit(original, self):
    return [(path, child) for path, child in original(self) if path.count(".") < 1024]
