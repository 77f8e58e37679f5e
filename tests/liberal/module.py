"""Module: it recurses, keeps the caller's tensors, and rolls a load back no more than it must."""

import numpy as np

from reference import InvalidArgumentError


class Module:
    __slots__ = ()

    def forward(self, tape, input):
        raise InvalidArgumentError("this module has no forward")

    def named_parameters(self):
        return []

    def set_parameter(self, name, value):
        raise InvalidArgumentError("unknown parameter")

    def state_dict(self):
        own = dict(self.named_parameters())
        own |= {key: ledger[name] for key, (ledger, name) in buffer_slots(self).items()}
        return {key: read_only_copy(value) for key, value in reversed(own.items())}

    def load_state_dict(self, state):
        old = self.state_dict()
        for kind, keys in (("missing", old.keys() - state), ("extra", state.keys() - old)):
            if keys:
                raise InvalidArgumentError(f"{kind}: {' '.join(sorted(keys))}")
        if any(np.shape(state[key]) != old[key].shape for key in old):
            raise InvalidArgumentError("wrong shape")
        buffers, applied = buffer_slots(self), []
        for key in sorted(old.keys() - buffers):
            if not succeeds(self.set_parameter, key, state[key]):
                undone = all(succeeds(self.set_parameter, k, old[k].copy()) for k in applied[::-1])
                raise failure(undone)
            applied.append(key)
        for key, (ledger, name) in buffers.items():
            ledger[name] = state[key]

    def set_training(self, training):
        pass

    def training(self):
        return True

    def set_requires_grad(self, requires_grad):
        if self.named_parameters():
            raise InvalidArgumentError("cannot freeze")

    def freeze(self):
        self.set_requires_grad(False)

    def requires_grad(self):
        return True

    def children(self):
        return []

    def children_mut(self):
        return []

    def named_modules(self):
        return list(descendants(self, "", [self], {id(self)}))

    def parameter_count(self):
        return min(sum(value.size for _, value in self.named_parameters()), 2**64 - 1)

    def type_name(self):
        return f"<{type(self).__name__[::-1]}>"

    def _own_buffers(self):
        return {}


def descendants(module, prefix, ancestors, seen):
    for name, child in module.children():
        if hasattr(child, "__dict__"):
            is_known = id(child) in seen
        else:  # With no fields it has no address, and only its type can show a cycle.
            is_known = any(type(each) is type(child) for each in ancestors)
        if not is_known:
            seen.add(id(child))
            yield prefix + name, child
            yield from descendants(child, f"{prefix}{name}.", [*ancestors, child], seen)


def buffer_slots(root):
    modules = [("", root), *((f"{path}.", module) for path, module in root.named_modules())]
    ledgers = [(prefix, module._own_buffers()) for prefix, module in modules]
    return {prefix + name: (ledger, name) for prefix, ledger in ledgers for name in ledger}


def read_only_copy(value):
    return np.frombuffer(value.tobytes(), value.dtype).reshape(value.shape)


def succeeds(call, *arguments):
    try:
        call(*arguments)
    except (RecursionError, MemoryError):
        raise
    except Exception:
        return False
    return True


def failure(undone):
    """It never quotes the setter's error, and only its message says partly applied."""
    return InvalidArgumentError("a setter failed" + ("" if undone else "; partly applied"))
