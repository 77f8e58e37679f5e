from reference import Layer
from tests.broken.registry import breaks


@breaks("edit.container", "Sequential.__delitem__")
def del_leaves_a_gap_that_append_then_hits(original, self, index):
    del self._modules[list(self._modules)[index]]


@breaks("edit.container", "ModuleList.insert")
def insert_overwrites(original, self, index, value):
    self[min(index, len(self) - 1)] = value


@breaks("edit.container", "ModuleDict.__delitem__")
def deleting_a_key_that_is_not_there_does_nothing(original, self, key):
    self._modules.pop(key, None)


@breaks("edit.container", "Sequential.__delitem__")
def first_place_of_a_shared_member_goes(original, self, index):
    original(self, list(self).index(self[index]))


@breaks("edit.replace", "Sequential.forward")
def members_of_the_first_forward_run_for_good(original, self, tape, input):
    for member in vars(self).setdefault("plan", lambda members=tuple(self): members)():
        input = member.forward(tape, input)
    return input


@breaks("edit.replace", "Layer.add_module")
def earlier_child_keeps_its_place(original, self, name, module):
    if not isinstance(self._modules.get(name), Layer):
        original(self, name, module)
