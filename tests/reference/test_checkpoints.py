import ast
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load, load_file, save_file

import reference as nn

from .support import Box, Parent, Scale, bits, tied_pair


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def network():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))


def write_raw(path, dtype, shape, data):
    entry = {"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}
    header = json.dumps(entry).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + data)


def refused(model, path, match, **options):
    before = bits(model)
    with pytest.raises(nn.InvalidArgumentError, match=match) as caught:
        nn.load(model, path, **options)
    assert bits(model) == before
    assert caught.value.report.applied == []
    return caught.value


def test_round_trip_keeps_bits_dtypes_and_scalars(path):
    model = Box(net=network(), scalar=nn.Parameter(-0.0), empty=nn.Parameter(np.ones((0, 2))))
    model.net[1].num_batches_tracked = np.int64(2**40 + 1)
    nn.save(model, path)
    twin = Box(net=network(), scalar=nn.Parameter(1), empty=nn.Parameter(np.ones((0, 2))))
    report = nn.load(twin, path)
    assert bits(twin) == bits(model)
    assert report == nn.LoadReport(applied=sorted(model.state_dict()))
    assert str(report) == "9 applied, 0 skipped, 0 missing, 0 unused, 0 errors"
    assert load_file(path)["net.1.num_batches_tracked"].tolist() == 2**40 + 1


def test_a_model_without_state_round_trips(path):
    nn.save(nn.ReLU(), path)
    assert nn.load(nn.ReLU(), path) == nn.LoadReport()


def test_a_transposed_array_is_saved_in_order(path):
    class Strided(Scale):
        def state_dict(self):
            return {"w": self.w}

    values = np.arange(6, dtype=np.float32).reshape(2, 3).T
    nn.save(Strided(values), path)
    assert load_file(path)["w"].tolist() == values.tolist()


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "uint8"])
def test_other_dtypes_are_converted(path, dtype):
    values = np.arange(70_000) % 200
    save_file({"w": values.astype(dtype)}, path)
    model = Scale(np.zeros(70_000))
    nn.load(model, path)
    assert model.w.dtype == np.float32 and model.w.flags.writeable
    np.testing.assert_array_equal(model.w, values)


def test_bfloat16_is_read(path):
    write_raw(path, "BF16", [3], bytes.fromhex("803f 20c0 807f"))
    model = Scale([0, 0, 0])
    nn.load(model, path)
    assert model.w.tolist() == [1, -2.5, np.inf]


def test_values_that_would_be_lost_are_refused(path):
    write_raw(path, "F8_E4M3", [2], b"\0\0")
    refused(Scale(), path, "'w' has dtype F8_E4M3")
    save_file({"w": np.array([1, 1e300])}, path)
    refused(Scale(), path, "'w' holds values too large for float32")
    model = network()
    save_file(model.state_dict() | {"1.num_batches_tracked": np.array(1.5)}, path)
    refused(model, path, "num_batches_tracked' holds values that int64 cannot")


@pytest.mark.parametrize("names", [["0.weight"], ["1.weight"], ["0.weight", "1.weight"]])
def test_a_tied_weight_loads_under_either_name_or_both(path, names):
    biases = {"0.bias": np.zeros(2), "1.bias": np.zeros(2)}
    save_file(biases | {name: np.eye(2) for name in names}, path)
    model = tied_pair()
    assert nn.load(model, path).applied == sorted([*biases, *names])
    assert model[1].weight is model[0].weight
    assert model[1].weight.value.tolist() == [[1, 0], [0, 1]]


def test_a_tied_weight_with_two_values_is_refused(path):
    nn.save(nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), path)
    refused(tied_pair(), path, "'0.weight' and '1.weight' are tied")


def test_a_shared_child_loads_under_any_of_very_many_paths(path):
    model = norm = nn.BatchNorm1d(1)
    for _ in range(40):
        model = nn.Sequential(model, model)
    save_file({"1.0." * 20 + key: np.array(a + 2) for key, a in norm.state_dict().items()}, path)
    nn.load(model, path)
    assert (norm.weight.value.tolist(), norm.running_mean.tolist()) == ([3], [2])


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "_orig_mod.module."])
def test_the_rename_that_a_prefix_error_gives_works(path, prefix):
    source, model = network(), network()
    save_file({prefix + key: value for key, value in source.state_dict().items()}, path)
    error = refused(model, path, f"have the prefix '{prefix}'")
    nn.load(model, path, rename=ast.literal_eval(re.search("rename=(.*)", str(error))[1]))
    assert bits(model) == bits(source)


def test_the_rename_for_a_lacking_prefix_works(path):
    source, model = network(), Box(body=network())
    nn.save(source, path)
    error = refused(model, path, "lack the prefix 'body.'")
    nn.load(model, path, rename=ast.literal_eval(re.search("rename=(.*)", str(error))[1]))
    assert bits(model.body) == bits(source)


def test_suggestions_have_the_right_shape(path):
    nn.save(Box(heads=nn.ModuleDict({"cls": nn.Linear(8, 3), "reg": nn.Linear(8, 1)})), path)
    model = Box(heads=nn.ModuleList([nn.Linear(8, 3), nn.Linear(8, 1)]))
    error = refused(model, path, "4 missing, 4 unused")
    assert dict(re.findall("for '(.*)', did you mean '(.*)'", str(error))) == {
        f"heads.{index}.{name}": f"heads.{head}.{name}"
        for index, head in enumerate(["cls", "reg"])
        for name in ("weight", "bias")
    }


def test_a_long_report_is_cut_short_in_the_message_only(path):
    save_file({f"k{number:02}": np.zeros(1) for number in range(30)}, path)
    error = refused(nn.ReLU(), path, "'k19', and 10 more")
    assert len(error.report.unused) == 30


def test_a_transposed_weight_is_called_so(path):
    save_file({"weight": np.zeros((2, 3)), "bias": np.zeros(3)}, path)
    error = refused(nn.Linear(2, 3), path, "transposed")
    assert len(error.report.errors) == 1 and "'weight'" in error.report.errors[0]


def test_two_keys_renamed_to_one_are_refused(path):
    save_file({"a": np.zeros(2), "b": np.ones(2)}, path)
    refused(Scale(), path, "'a' and 'b' are both renamed to 'w'", rename={"a|b": "w"})


def test_ignore_waives_what_does_not_fit_and_loads_what_does(path):
    source = Box(body=nn.Linear(2, 2), head=nn.Linear(2, 9, bias=False), old=nn.Parameter(1))
    model = Box(body=nn.Linear(2, 2), head=nn.Linear(2, 3))
    head = bits(model.head)
    nn.save(source, path)
    report = nn.load(model, path, ignore=["^head", "old", "bias"])
    assert report.applied == ["body.bias", "body.weight"]
    assert report.skipped == ["head.bias", "head.weight", "old"]
    assert (bits(model.body), bits(model.head)) == (bits(source.body), head)


def test_a_load_that_applies_nothing_fails(path):
    nn.save(network(), path)
    refused(Scale(), path, "none of the file's tensors", ignore=[""])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "head"}, r"write ignore=\['head'\]"),
        ({"ignore": ["("]}, "ignore: bad pattern"),
        ({"rename": {"(": ""}}, "rename: bad rule"),
        ({"rename": {"w": r"\3"}}, "rename: bad rule"),
        ({"rename": [("a", "b")]}, "rename is a dict"),
    ],
)
def test_bad_options_are_refused(path, options, message):
    nn.save(Scale(), path)
    refused(Scale(), path, message, **options)


def test_swapped_arguments_and_state_dicts_are_refused(path):
    with pytest.raises(nn.InvalidArgumentError, match="module or an optimizer, not dict"):
        nn.save(Scale().state_dict(), path)
    with pytest.raises(nn.InvalidArgumentError, match="module or an optimizer, not str"):
        nn.load(str(path), Scale())


@pytest.mark.parametrize("kept", [3, 20, -1])
def test_a_truncated_file_is_called_so(path, kept):
    nn.save(network(), path)
    path.write_bytes(path.read_bytes()[:kept])
    refused(network(), path, "truncated")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (pickle.dumps({"w": [1, 2]}, 2), "a pickle"),
        (pickle.dumps({"w": [1, 2]}, 5), "a pickle"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:0\r\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "web page"),
        (b'{"weight_map": {}}', "sharded"),
        (b"something else entirely", "not valid safetensors"),
        (b"\2\0\0\0\0\0\0\0[]", "not valid safetensors"),
    ],
)
def test_a_file_of_another_kind_is_named(path, content, cause):
    path.write_bytes(content)
    assert cause in refused(Scale(), path, cause).report.errors[0]


def test_a_torch_save_archive_is_named(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    refused(Scale(), path, "pickle that torch.save writes")


def test_missing_files_and_folders_raise_the_usual_error(path):
    with pytest.raises(FileNotFoundError):
        nn.load(Scale(), path)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        nn.save(Scale(), path / "inside")


def test_a_failing_setter_rolls_the_load_back(path):
    nn.save(nn.Sequential(network(), Scale([5, 6])), path)
    model = nn.Sequential(network(), Scale(fail_on=[1]))
    before = bits(model)
    with pytest.raises(RuntimeError, match="the setter broke") as caught:
        nn.load(model, path)
    assert (bits(model), caught.value.report.applied) == (before, [])


def test_a_models_own_load_state_dict_is_used(path):
    class Counting(Parent):
        def load_state_dict(self, state):
            self.loaded = sorted(state)
            super().load_state_dict(state)

    nn.save(source := Parent(tied_pair()), path)
    model = Counting(tied_pair())
    nn.load(nn.ForwardHooked(model, print), path, rename={"0.weight": "1.weight"})
    assert (model.loaded, bits(model)) == (sorted(bits(source)), bits(source))


def test_the_reserved_key_is_refused(path):
    model = Box()
    model.register_buffer("__metadata__", [1])
    with pytest.raises(nn.InvalidArgumentError, match="reserves"):
        nn.save(model, path)


def test_a_killed_save_leaves_the_old_file_whole(path):
    nn.save(model := network(), path)
    script = """
import os, sys, safetensors.numpy, reference as nn
def die_half_way(tensors, path, metadata):
    with open(path, "wb") as file:
        file.write(safetensors.numpy.save(tensors)[:40])
    os._exit(9)
safetensors.numpy.save_file = die_half_way
nn.save(nn.Linear(2, 2), sys.argv[1])
"""
    root = Path(nn.__file__).parents[1]
    assert subprocess.run([sys.executable, "-c", script, path], cwd=root).returncode == 9
    nn.load(twin := network(), path)
    assert bits(twin) == bits(model)


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits and symbolic links")
def test_a_save_keeps_permissions_and_links_and_leaves_no_litter(path):
    plain, link = path.with_name("plain"), path.with_name("link")
    plain.touch()
    nn.save(Scale(), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    nn.save(Scale([7, 8]), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert load_file(path)["w"].tolist() == [7, 8]
    assert sorted(path.parent.iterdir()) == [link, path, plain]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_load_makes_no_second_copy(path, dtype):
    model = nn.Linear(1000, 1000, bias=False)
    save_file({"weight": np.ones((1000, 1000), dtype)}, path)
    tracemalloc.start()
    nn.load(model, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * model.weight.value.nbytes


def test_a_value_too_large_for_float32_is_refused_by_every_route():
    model = Box(w=nn.Parameter(1))
    model.register_buffer("b", 1.0)
    for change in (
        lambda: model.load_state_dict({"w": 1e300, "b": 2}),
        lambda: model.load_state_dict({"w": 2, "b": -1e300}),
        lambda: model.set_parameter("w", 1e300),
    ):
        with pytest.raises(nn.InvalidArgumentError, match="too large for float32"):
            change()
    assert model.state_dict() == {"w": 1, "b": 1}


def test_a_save_writes_through_a_pipe(path):
    model = network()
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(path.read_bytes)
        nn.save(model, path)
    assert path.is_fifo() and load(received.result()).keys() == model.state_dict().keys()


def error_of_a_save(path, preparation):
    """Save a large model over a small one, in a process of its own, and give the errno's name."""
    nn.save(network(), path)
    path.chmod(0o444 if "setuid" in preparation else 0o644)
    before = path.read_bytes()
    program = f"""
import errno, os, resource, reference as nn
model = nn.Linear(100, 100)
os.chdir({str(path.parent)!r})
{preparation}
try:
    nn.save(model, {path.name!r})
except OSError as error:
    print(errno.errorcode[error.errno])
"""
    name = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
    return name


def test_a_read_only_file_is_not_replaced():
    # Root may write to any file, so the save runs as nobody, in a folder that is open to all.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        assert error_of_a_save(Path(folder, "file"), "os.getuid() or os.setuid(65534)") == "EACCES"


def test_a_save_that_runs_out_of_room_raises_the_systems_error(path):
    assert error_of_a_save(path, "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))") == "EFBIG"


def test_the_name_of_a_missing_folder_makes_no_file(tmp_path):
    with pytest.raises(OSError, match="run"):
        nn.save(network(), f"{tmp_path}/run/")
    assert not list(tmp_path.iterdir())


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(IsADirectoryError):
        nn.save(network(), tmp_path)
