"""What the suite makes of a bridge that misbehaves, and what survives the trip through one."""

import json
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from conformance.adapters.errors import AdapterError, Unsupported
from conformance.adapters.lookup import find_adapter
from conformance.client.connection import Connection
from conformance.client.errors import Fatal
from conformance.client.subject import Subject, Tolerance
from conformance.client.transport import MAX_STDERR_BYTES, Limits, ProcessTransport, command_for
from conformance.protocol import codec
from conformance.protocol import operations as ops
from conformance.protocol.blueprint import Blueprint, ModuleNode, Parameter
from conformance.protocol.messages import MAX_LINE_BYTES
from conformance.protocol.schema import schema
from conformance.protocol.tensor import Tensor
from conformance.worker.server import Server

# The bridge answers PID with its process's id, and ACT by the statement that a test gives.
PID, ACT = ops.TypeName(), ops.Forward(Tensor.of(0))
BRIDGE = """
import json, os, signal, struct, subprocess, sys, time
handshake = dict(protocol=1, name="fake", version="1", operations=dict(type_name="", forward=""))
handshake["abilities"] = dict()

def reply(value):
    print(json.dumps(dict(id=request["id"], status="ok", value=value)))

def leave_child(**options):
    child = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(60)"], **options)
    print(child.pid, file=open(__file__ + ".child", "w"), flush=True)

print("first words", *range(20), "last words", sep="\\n", file=sys.stderr)
{start}
print(json.dumps(handshake))
for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "type_name":
        reply(str(os.getpid()))
    else:
        {act}
"""

# The reference, except that its first process does the statement in place of its first answer.
FLAKY_REFERENCE = """
import os, sys
from conformance.adapters.lookup import find_adapter
from conformance.worker.server import Server

server = Server(find_adapter("reference"))
print(server.handshake().decode())
for line in sys.stdin.buffer:
    if not os.path.exists(__file__ + ".once"):
        open(__file__ + ".once", "w").close()
        print("last words", file=sys.stderr)
        {act}
    print(server.answer(line).decode())
"""

AWKWARD_BITS = [
    0x7FC00000,  # NaN
    0xFFC01234,  # NaN with a sign and a payload
    0x7F800000,  # infinity
    0xFF800000,
    0x80000000,  # -0
    0x00000000,
    0x00000001,  # the least subnormal
    0x7F7FFFFF,  # the greatest finite
    0x3DCCCCCD,  # 0.1
    0x3F800001,  # the next after 1
]
AWKWARD = Tensor.of(np.array(AWKWARD_BITS, np.uint32).view(np.float32).reshape(2, 5))


@pytest.fixture
def script(tmp_path):
    return tmp_path / "a bridge.py"


@pytest.fixture
def connect(script):
    connections = []

    def connect(start="", act="pass", impl=None, **limits):
        script.write_text(BRIDGE.format(start=start, act=act))
        impl = impl or "exec:" + shlex.join([sys.executable, "-uS", str(script)])
        connection = Connection(lambda: ProcessTransport(command_for(impl), Limits(**limits)))
        connections.append(connection)
        return connection

    yield connect
    for connection in connections:
        connection.close()


def ends(pid):
    for _ in range(500):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
                continue
        return True
    return False


def child_of(script):
    return int(script.with_suffix(".py.child").read_text())


@pytest.mark.parametrize(
    ("impl", "message"),
    [
        ("exec:./no-such-bridge", "cannot run './no-such-bridge'.*Build it"),
        ("exec: ", "needs a command"),
        ("exec:'unclosed", "cannot read the command"),
    ],
)
def test_a_command_that_cannot_run(connect, impl, message):
    with pytest.raises(AdapterError, match=message):
        connect(impl=impl)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("sys.exit(3)", "didn't start.*exited with status 3"),
        ("print('Compiling...')", "no handshake.*'Compiling...'.*print all else to stderr"),
        ("del handshake['operations']", "no handshake.*`operations`"),
        ("handshake['abilities'] = dict(kind=[])", "unknown field `kind`"),
        ("handshake['abilities'] = dict(faults=['hook'])", "add hook to `log`"),
        ("del handshake['abilities']", "has no `abilities`. Add them"),
        ("handshake = dict(protocol=2)", "speaks protocol 2, and this suite speaks 1"),
    ],
)
def test_a_bridge_that_does_not_greet(connect, start, message):
    with pytest.raises(AdapterError, match=message) as caught:
        connect(start=start)
    assert str(caught.value).endswith("last words")
    assert "first words" not in str(caught.value)


def test_a_bridge_that_says_why_it_cannot_serve(connect):
    with pytest.raises(AdapterError, match="no device"):
        connect(start="handshake = dict(status='error', message='no device')")


def test_a_bridge_that_stays_silent(connect):
    with pytest.raises(AdapterError, match=r"no answer within 0.3 s \(--start-timeout\)"):
        connect(start="time.sleep(60)", start_seconds=0.3)


@pytest.mark.parametrize(
    ("act", "limits", "ending", "message"),
    [
        ("sys.exit(7)", {}, Fatal, "a crash: it exited with status 7"),
        ("os.kill(os.getpid(), signal.SIGKILL)", {}, Fatal, "killed by SIGKILL"),
        ("print('{', end=''); sys.exit()", {}, Fatal, "exited with status 0"),
        ("time.sleep(60)", {"call_seconds": 1}, Fatal, r"a hang.*1 s \(--call-timeout\)"),
        ("while True: print()", {"call_seconds": 1}, Fatal, "a hang"),
        ("held = b'x' * 2**27", {"memory_mib": 64}, Fatal, r"64 MiB \(--max-memory\)"),
        ("print('debugging'); reply(1)", {}, AdapterError, "stray line.*'debugging'"),
        ("os.write(1, b'\\xff\\n')", {}, AdapterError, "stray line"),
        ("print('{\"value\":' + '[' * 10**5)", {}, AdapterError, "stray line"),
        ("request['id'] -= 1; reply(1)", {}, AdapterError, "another request's id"),
        (f"reply('x' * {MAX_LINE_BYTES})", {}, AdapterError, "a line of more than 64 MiB"),
        (
            f"sys.stderr.write('last words\\n' * {MAX_STDERR_BYTES // 10}); reply(1)",
            {},
            AdapterError,
            "flooded stderr with more than 16 MiB",
        ),
    ],
)
def test_a_lost_bridge_is_explained_and_replaced(connect, act, limits, ending, message):
    connection = connect(act=act, **limits)
    first = connection.ask(PID)
    with pytest.raises(ending, match=message) as caught:
        connection.ask(ACT)
    assert "\n  last words" in str(caught.value)
    assert len(str(caught.value)) < 1000
    assert ends(int(first))
    assert connection.ask(PID) != first


def test_a_value_of_the_wrong_form_is_the_bridges_error(connect):
    connection = connect(act="reply(dict(shape=[2], data=[1]))")
    first = connection.ask(PID)
    with pytest.raises(AdapterError, match=r"breaks the protocol.*don't fill the shape"):
        connection.ask(ACT)
    assert connection.ask(PID) == first


def test_harmless_habits_are_accepted(connect):
    start = "sys.stdout.reconfigure(encoding='utf-8-sig', newline='\\r\\n'); handshake['more'] = 1"
    connection = connect(
        start=start, act="print(); sys.stderr.write('x' * 2**20); reply(request['input'])"
    )
    # More than the limit on stderr in all, but not in any one request.
    assert [connection.ask(ACT) for _ in range(20)] == [ACT.input] * 20


def test_an_operation_left_out_of_the_handshake_is_unsupported(connect):
    connection = connect(start="handshake['unsupported'] = dict(save='there is no disk')")
    with pytest.raises(Unsupported, match="there is no disk"):
        connection.ask(ops.Save("nowhere"))
    with pytest.raises(Unsupported, match="fake has no call for freeze"):
        connection.ask(ops.Freeze())


@pytest.mark.parametrize("detached", [False, True])
def test_closing_ends_the_bridges_children(connect, script, detached):
    connection = connect(start=f"leave_child(start_new_session={detached})")
    assert psutil.pid_exists(child_of(script))
    connection.close()
    assert ends(child_of(script))


def test_a_child_that_holds_stdout_does_not_turn_a_crash_into_a_hang(connect, script):
    with pytest.raises(Fatal, match="exited with status 7"):
        connect(act="leave_child(); os._exit(7)").ask(ACT)
    assert ends(child_of(script))


def test_tensors_are_exact_to_a_bridge_that_follows_the_page(connect):
    start = "bits = lambda x: x if type(x) is str else '0x' + struct.pack('>f', x).hex()"
    act = "t = request['input']; reply(t | dict(data=[*map(bits, t['data'])]))"
    back = connect(start, act).ask(ops.Forward(AWKWARD))
    sent = json.loads(codec.encode(AWKWARD))["data"]
    assert sent[:6] == ["0x7fc00000", "0xffc01234", "0x7f800000", "0xff800000", "0x80000000", 0]
    assert back.array().view(np.uint32).ravel().tolist() == AWKWARD_BITS


def test_tensors_are_exact_through_the_worker(connect):
    impl = "exec:" + shlex.join([sys.executable, "-m", "conformance.worker", "reference"])
    tree = Blueprint((ModuleNode("probe", parameters=(Parameter("w", AWKWARD),)),))
    model = Subject(connect(impl=impl), Tolerance()).build(tree)
    assert model.state_dict()["w"].array().view(np.uint32).ravel().tolist() == AWKWARD_BITS


def run_flaky_reference(script, act):
    script.write_text(FLAKY_REFERENCE.format(act=act))
    report = script.with_name("report.json")
    impl = "exec:" + shlex.join([sys.executable, "-u", str(script)])
    options = ["--impl", impl, "--report", report, "--hypothesis-profile", "unshrunk"]
    clauses = ["--clause", "default.empty", "--clause", "default.mode"]
    command = [sys.executable, "-m", "conformance", "run", *options, *clauses]
    status = subprocess.run(command, capture_output=True, timeout=120, check=False).returncode
    return status, json.loads(report.read_text())["clauses"]


@pytest.mark.parametrize(
    ("act", "verdict"), [("os._exit(7)", "fail"), ("print('debugging')", "error")]
)
def test_a_run_goes_on_with_a_new_process(script, act, verdict):
    status, verdicts = run_flaky_reference(script, act)
    assert status == 1 if verdict == "fail" else status > 1
    assert verdicts["default.empty"]["verdict"] == verdict
    assert "last words" in verdicts["default.empty"]["detail"]
    assert verdicts["default.mode"]["verdict"] == "pass"


PYTHON_ONLY = ("Item", "Whereabouts", "Construct", "Assign", "Register", "AddToAttribute")
PYTHON_ONLY += ("Override", "EditAttribute")


def test_the_page_names_every_operation_field_and_value():
    page = (Path(__file__).parents[1] / "docs" / "protocol.md").read_text(encoding="utf-8")
    names = set(json.loads(Server(find_adapter("reference")).handshake())["operations"])
    for name, definition in schema()["$defs"].items():
        if name not in PYTHON_ONLY:
            for field, description in definition.get("properties", {}).items():
                names |= {field, *description.get("enum", ())}
                names |= set(description.get("items", {}).get("enum", ()))
    assert {"freeze", "spares", "write_then_fail"} <= names
    assert names - set(re.findall(r'(?<=[`"])[\w-]+(?=[`"])', page)) == set()
