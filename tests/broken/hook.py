from contextlib import suppress
from dataclasses import replace

import reference
from reference import ForwardHooked, Module
from tests.broken.registry import breaks


@breaks("hook.observes", "ForwardHooked.__init__")
def input_shape_is_the_outputs(original, self, inner, hook):
    original(self, inner, lambda seen: hook(replace(seen, input_shape=seen.output_shape)))


@breaks("hook.observes", "ForwardHooked.forward")
def output_is_detached(original, self, tape, input):
    return tape.var(original(self, tape, input).value)


@breaks("hook.observes", "ForwardHooked.__init__")
def outer_hook_runs_first(original, self, inner, hook):
    if isinstance(inner, ForwardHooked):
        inner._hook, hook = hook, inner._hook
    original(self, inner, hook)


@breaks("hook.errors", "ForwardHooked.__init__")
def error_of_a_hook_is_swallowed(original, self, inner, hook):
    def guarded(context):
        with suppress(Exception):
            hook(context)

    original(self, inner, guarded)


@breaks("hook.errors", "ForwardHooked.forward")
def hook_also_runs_after_a_failure(original, self, tape, input):
    output = input
    try:
        output = self._inner.forward(tape, input)
    finally:
        self._hook(reference.modules.hooks.HookContext(input.shape, output.shape, output.value))
    return output


def override(patch, **methods):
    """By a subclass, because the reference's containers see through ForwardHooked's own methods."""
    patch.setattr(reference, "ForwardHooked", type("ForwardHooked", (ForwardHooked,), methods))


@breaks("hook.transparent")
def mode_is_not_passed_on(patch):
    override(patch, set_training=Module.set_training)


@breaks("hook.transparent")
def flag_is_not_passed_on(patch):
    override(patch, set_requires_grad=lambda self, flag: None)


@breaks("hook.transparent")
def flag_is_not_read_from_the_inner_module(patch):
    override(patch, requires_grad=Module.requires_grad)


@breaks("hook.transparent")
def mutable_children_are_not_passed_on(patch):
    override(patch, children_mut=Module.children_mut)


@breaks("hook.transparent")
def state_gets_a_prefix(patch):
    def state_dict(self):
        return {f"inner.{key}": value for key, value in self._inner.state_dict().items()}

    override(patch, state_dict=state_dict)
