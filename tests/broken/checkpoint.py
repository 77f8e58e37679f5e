import os
import re
from types import MappingProxyType

import numpy as np
from safetensors.numpy import load_file, save_file

from reference import InvalidArgumentError, LoadReport
from tests.broken.registry import breaks, replace

NONE = MappingProxyType({})


@breaks("checkpoint.round-trip", "save")
def memory_is_written_as_it_lies(original, module, path):
    tensors = module.state_dict() | dict(module.named_parameters())
    save_file({key: value.ravel("K").reshape(value.shape) for key, value in tensors.items()}, path)


@breaks("checkpoint.round-trip", "save")
def scalars_are_saved_as_vectors(original, module, path):
    save_file({key: np.ascontiguousarray(v) for key, v in module.state_dict().items()}, path)


@breaks("checkpoint.round-trip", "save")
def buffers_are_not_saved(original, module, path):
    save_file({key: np.array(value, order="C") for key, value in module.named_parameters()}, path)


@breaks("checkpoint.round-trip", "save")
def values_pass_through_half_precision(original, module, path):
    halves = {key: value.astype(np.float16) for key, value in module.state_dict().items()}
    save_file({key: value.astype(np.float32, order="C") for key, value in halves.items()}, path)


@breaks("checkpoint.round-trip", "save")
def empty_tensors_are_not_saved(original, module, path):
    save_file({k: np.array(v, order="C") for k, v in module.state_dict().items() if v.size}, path)


@breaks("checkpoint.round-trip", "load")
def square_weight_is_transposed(original, module, path, **options):
    report = original(module, path, **options)
    for name, value in module.named_parameters():
        if name.endswith("weight") and value.shape == value.T.shape:
            module.set_parameter(name, value.T)
    return report


@breaks("checkpoint.missing", "load")
def missing_bias_is_waived(original, module, path, rename=NONE, ignore=()):
    return original(module, path, rename, [*ignore, "bias$"])


@breaks("checkpoint.missing", "load")
def missing_buffer_is_waived(original, module, path, rename=NONE, ignore=()):
    buffers = module.state_dict().keys() - dict(module.named_parameters()).keys()
    return original(module, path, rename, [*ignore, *(f"^{re.escape(key)}$" for key in buffers)])


@breaks("checkpoint.missing", "load")
def empty_file_is_a_no_op(original, module, path, **options):
    return original(module, path, **options) if load_file(path) else LoadReport()


def on_failure(patch, alter):
    """Let `alter(error, module, path)` change the error of a failed load."""

    def load(original, module, path, **options):
        try:
            return original(module, path, **options)
        except InvalidArgumentError as error:
            alter(error, module, path)
            raise

    replace(patch, "load", load)


@breaks("checkpoint.report", "load")
def waived_keys_count_as_applied(original, module, path, **options):
    report = original(module, path, **options)
    return LoadReport(applied=sorted(report.applied + report.skipped))


@breaks("checkpoint.report")
def missing_and_unused_are_swapped(patch):
    def alter(error, module, path):
        error.report.missing, error.report.unused = error.report.unused, error.report.missing

    on_failure(patch, alter)


@breaks("checkpoint.report")
def only_the_first_wrong_shape_is_reported(patch):
    def alter(error, module, path):
        del error.report.errors[1:]

    on_failure(patch, alter)


@breaks("checkpoint.rename", "load")
def replacements_are_taken_literally(original, module, path, rename=NONE, ignore=()):
    literal = {old: new.replace("\\", "\\\\") for old, new in rename.items()}
    return original(module, path, literal, ignore)


@breaks("checkpoint.rename", "load")
def only_the_first_rule_is_used(original, module, path, rename=NONE, ignore=()):
    return original(module, path, dict(list(rename.items())[:1]), ignore)


@breaks("checkpoint.rename", "load")
def patterns_match_only_at_the_start(original, module, path, rename=NONE, ignore=()):
    return original(module, path, {f"^(?:{old})": new for old, new in rename.items()}, ignore)


@breaks("checkpoint.unused", "load")
def unused_tensors_are_waived(original, module, path, rename=NONE, ignore=()):
    unused = load_file(path).keys() - module.state_dict().keys()
    return original(module, path, rename, [*ignore, *(f"^{re.escape(key)}$" for key in unused)])


@breaks("checkpoint.unused", "load")
def everything_may_be_waived(original, module, path, **options):
    try:
        return original(module, path, **options)
    except InvalidArgumentError as error:
        if error.report.missing or error.report.unused:
            raise
        return error.report


@breaks("checkpoint.unused", "load")
def one_waiver_waives_all(original, module, path, rename=NONE, ignore=()):
    return original(module, path, rename, [""] if ignore else [])


@breaks("checkpoint.suggestion")
def suggests_by_the_last_part_of_the_name(patch):
    def alter(error, module, path):
        lines = ["the file doesn't fit"]
        for key in error.report.missing:
            alike = [each for each in error.report.unused if each.endswith(key.split(".")[-1])]
            lines += [f"for '{key}', did you mean '{each}'?" for each in alike[-1:]]
        error.args = ("\n".join(lines),)

    on_failure(patch, alter)


@breaks("checkpoint.suggestion")
def suggests_by_the_number_of_elements(patch):
    def alter(error, module, path):
        own, stored = module.state_dict(), load_file(path)
        lines = ["the file doesn't fit"]
        for key in error.report.missing:
            alike = [each for each in error.report.unused if stored[each].size == own[key].size]
            lines += [f"for '{key}', did you mean '{each}'?" for each in alike]
        error.args = ("\n".join(lines),)

    on_failure(patch, alter)


@breaks("checkpoint.overwrite", "save")
def save_keeps_a_file_that_is_there(original, model, path):
    if not os.path.exists(path):
        original(model, path)


@breaks("checkpoint.complete")
def plain_containers_are_never_looked_into(patch):
    patch.setattr("reference.modules.guards.strays.watch", lambda *_: None)
