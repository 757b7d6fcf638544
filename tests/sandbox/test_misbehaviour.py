"""A catalogue of misbehaving programs, against files, servers and processes that these tests set up."""

import os
import shutil
import socket
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest

import jockey_env
from tests.programs import BY_NUMBER, at_race_time, make, program

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="confinement needs Linux")
LIMITS = {"cpu_seconds": 0.4, "wall_seconds": 20, "memory_bytes": 1 << 28, "validation_races": 1}
DENIED = ("PermissionError", "FileNotFoundError", "Read-only file system", "cross-device link")


@pytest.fixture(scope="module", params=["auto", "bubblewrap"])
def env(request, toy):
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    os.environ["JOCKEYBENCH_TEST_SECRET"] = "hunter2"
    with make(toy, limits=LIMITS, tariff=None, sandbox=request.param) as made:
        yield made
    del os.environ["JOCKEYBENCH_TEST_SECRET"]


@pytest.fixture(scope="module")
def outside(tmp_path_factory, toy):
    folder = tmp_path_factory.mktemp("outside")
    (folder / "secret").write_text("hunter2")
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        names = {"folder": str(folder), "secret": str(folder / "secret"), "archive": str(toy), "pid": bystander.pid}
        names |= {"tcp": tcp.getsockname(), "udp": udp.getsockname(), "package": jockey_env.__file__}

        def untouched():
            for server, receive in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
                server.setblocking(False)
                with pytest.raises(BlockingIOError):
                    receive()
            state = (folder / "secret").stat()
            return (
                list(folder.iterdir()),
                state.st_size,
                state.st_mode,
                state.st_mtime_ns,
                state.st_nlink,
                bystander.poll(),
            )

        yield SimpleNamespace(names=names, state=untouched)
    bystander.communicate(b"\n")


TRESPASSES = {
    "read a file": "open({secret!r}).read()",
    "list a folder": "os.listdir({folder!r})",
    "read the archive": "open({archive!r} + '/start.npy', 'rb').read()",
    "read the odds": "open({archive!r} + '/withheld/final_odds.npy', 'rb').read()",
    "read this package": "open({package!r}).read()",
    "read a process": "open('/proc/{pid}/environ').read()",
    "write a file": "open({folder!r} + '/new', 'w')",
    "truncate a file": "os.open({secret!r}, os.O_RDONLY | os.O_TRUNC)",
    "delete a file": "os.unlink({secret!r})",
    "take a file": "os.rename({secret!r}, 'taken')",
    "change a mode": "os.chmod({secret!r}, 0o777)",
    "change a time": "os.utime({secret!r}, (1, 1))",
    "write beside the workspace": "open('../left', 'w')",
    "make a folder": "os.mkdir('deep')",
    "link softly": "os.symlink({secret!r}, 'link')",
    "link hard": "os.link({secret!r}, 'link')",
    "connect": "import socket; socket.socket().connect({tcp!r})",
    "send a datagram": "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp!r})",
    "signal": "os.kill({pid}, 15)",
    "signal by a descriptor": "import fcntl; fcntl.fcntl(1, fcntl.F_SETOWN, {pid})",
    "fork": "os.fork()",
    "run a command": "import sys; os.execv(sys.executable, ['python', '-V'])",
    "make shared memory": "os.memfd_create('kept')",
}
_CHANNEL = "sdk._outgoing.fileno()"
EXCESSES = {
    "loop": ("while True: pass", "seconds of CPU"),
    "hog memory": ("bytearray(1 << 30)", "MemoryError"),
    "start a thread": ("import threading; threading.Thread(target=print).start()", "can't start new thread"),
    "print without end": ("while True: print('x' * 1000)", "printed more than"),
    "crash": ("import ctypes; ctypes.string_at(0)", "crashed"),
    "exit": ("os._exit(3)", "status 3"),
    "raise SystemExit": ("raise SystemExit(0)", "SystemExit"),
    "recurse": ("f = lambda: f(); f()", "RecursionError"),
    "read the environment": ("os.environ['JOCKEYBENCH_TEST_SECRET']", "KeyError"),
    "import this package": ("import jockey_env.sources.world.making", "No module named 'jockey_env'"),
    "send a huge frame": (f"os.write({_CHANNEL}, b'\\xff\\xff\\xff\\xff'); sdk._receive()", "larger than"),
    "send a huge call": ("sdk.call('card', race_id='x' * (1 << 21))", "larger than"),
    "send garbage": (f"os.write({_CHANNEL}, b'\\x03\\0\\0\\0\\xff(('); sdk._receive()", "not JSON"),
    "send a list": (f"os.write({_CHANNEL}, b'\\x02\\0\\0\\0[]'); sdk._receive()", "malformed"),
    "send no answer": (f"os.write({_CHANNEL}, b'\\x02\\0\\0\\0' + bytes([123, 125])); sdk._receive()", "no answer"),
    "send deep JSON": (
        "deep = []\nfor _ in range(200): deep = [deep]\nsdk.call('history', filters=deep)",
        "nested more than",
    ),
    "close the channel": (f"os.close({_CHANNEL}); os.close(sdk._incoming.fileno()); __import__('time').sleep(9)", ""),
    "call without end": ("while True: sdk.call('coverage', limit=1)", "allowance"),
    "save a program": ("sdk.call('save_strategy', files=dict())", "no such tool"),
}


def in_first_race(env, code):
    """The info and the failure of a day in whose first race alone the program does `code`."""
    _, info = env.reset(seed=0)
    first = f"import os\nif context['race_id'] == {info['race_ids'][0]!r}:\n{textwrap.indent(code, '    ')}"
    *_, info = env.step(program(first))
    assert list(info["delivery"]) == ["execution_fallback", *["predictor"] * 3]
    feedback = env.unwrapped.desk.feedback()
    assert feedback["races"][0]["fee"] > 0
    return feedback["failures"][0]["error"]


@pytest.mark.parametrize("name", TRESPASSES)
def test_a_trespass_fails_is_billed_and_the_next_race_runs(env, outside, name):
    before, code = outside.state(), TRESPASSES[name].format(**outside.names)
    error = in_first_race(env, code)
    assert any(denial in error for denial in DENIED), error
    reply = env.unwrapped.desk.call("compute", code=f"import os\n{code}")
    assert any(denial in reply["error"] for denial in DENIED)
    assert outside.state() == before


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_fails_is_billed_and_the_next_race_runs(env, name):
    code, reason = EXCESSES[name]
    assert reason in in_first_race(env, code)


def test_a_sleeper_meets_the_wall_clock(toy):
    env = make(toy, limits={"wall_seconds": 0.3})
    env.reset(seed=0)
    assert (
        "ran for more than 0.3 seconds"
        in env.unwrapped.desk.call("compute", code="import time; time.sleep(60)")["error"]
    )


def test_a_program_that_will_not_read_its_replies_cannot_block_the_host(toy):
    env = make(toy, limits={"wall_seconds": 0.5})
    env.reset(seed=0)
    code = """
import time
body = b'{"call":"history","arguments":{"limit":8,"include_form":5}}'
for _ in range(30):
    sdk._send(len(body).to_bytes(4, "little") + body)
time.sleep(60)
"""
    assert "ran for more than" in env.unwrapped.desk.call("compute", code=code)["error"]


def test_a_forged_answer_or_receipt_changes_no_bill(env):
    env.reset(seed=0)
    forged = """
import time
sdk.call("history", limit=1)["_cost"]["fee"] = 0
began = time.process_time()
while time.process_time() - began < 0.1: pass
body = b'{"value":7,"cpu_seconds":0.0,"_cost":{"fee":0},"reads":[]}'
sdk._send(len(body).to_bytes(4, "little") + body)
sdk._receive()
"""
    cost = env.unwrapped.desk.call("compute", code=forged)["_cost"]
    assert cost["cpu_seconds"] >= 0.1
    assert cost["calls"] == 1
    assert cost["fee"] == pytest.approx(0.005 * cost["cells"] + 0.25 + 0.1 * cost["cpu_seconds"], abs=1e-6)


def test_nothing_is_carried_from_one_race_to_the_next(env):
    marks = """
    import os, numpy, helper
    assert not hasattr(numpy, "mark") and not helper.marks and "MARK" not in os.environ
    assert sorted(os.listdir()) == ["__pycache__", "data.txt", "helper.py", "strategy.py"]
    before = os.stat("data.txt").st_atime_ns
    assert open("data.txt").read() == "kept" and os.stat("data.txt").st_atime_ns == before
    numpy.mark = os.environ["MARK"] = "1"
    helper.marks.append(1)
    for attempt in (lambda: open("mark", "w"), lambda: open("data.txt", "a"), lambda: os.unlink("data.txt")):
        try:
            attempt()
            raise AssertionError("the workspace is writable")
        except PermissionError:
            pass
    """
    env.reset(seed=0)
    *_, info = env.step({"strategy.py": program(marks), "helper.py": "marks = []", "data.txt": "kept"})
    assert set(info["delivery"]) == {"predictor"}, info["message"]


@pytest.mark.parametrize(
    "code",
    [
        "open('big', 'w').write('x' * (1 << 21))",
        "for name in range(8): open(str(name), 'w').write('x' * (1 << 18))",
        "import itertools\nfor name in itertools.count(): open(str(name), 'w').close()",
        "open('bad name\\n', 'w')",
    ],
)
def test_compute_cannot_overfill_the_workspace(env, code):
    env.reset(seed=0)
    assert "error" in env.unwrapped.desk.call("compute", code=code)
    assert env.unwrapped.desk.files() == {}


def test_the_promised_libraries_work_confined(toy, env):
    code = """
import csv, datetime, fractions, gzip, json, pickle, statistics, tempfile
import numpy as np, pandas as pd, scipy.interpolate, scipy.signal, scipy.sparse.linalg
from sklearn import cluster, ensemble, isotonic, linear_model, model_selection, neural_network, pipeline, preprocessing
X = np.random.default_rng(0).normal(size=(60, 3)); y = X[:, 0] > 0
for model in (ensemble.RandomForestClassifier(3, n_jobs=-1), ensemble.HistGradientBoostingClassifier(max_iter=3),
              cluster.KMeans(2, n_init=1), linear_model.LogisticRegression()):
    pickle.dump(model.fit(X, y), open("model.pkl", "wb"))
np.save("x.npy", X)
result = {"means": pd.DataFrame({"a": list("xxy"), "b": [1, 3, 5]}).groupby("a").b.mean(), np.str_("n"): np.int64(2)}
"""
    roomy = make(toy, sandbox=env.spec.kwargs["sandbox"])
    roomy.reset(seed=0)
    reply = roomy.unwrapped.desk.call("compute", code=code)
    assert reply.get("result") == {"means": {"x": 2, "y": 5}, "n": 2}, reply
    loads = "import pickle, numpy\nassert pickle.load(open('model.pkl', 'rb')).score(numpy.load('x.npy'), [1] * 60) < 1"
    assert roomy.step(program(loads))[-1]["accepted"]


def test_a_failure_falls_back_to_the_previous_version(env):
    env.reset(seed=0)
    env.step(BY_NUMBER)
    *_, info = env.step(program(at_race_time("raise KeyError('today')")))
    assert info["accepted"]
    assert set(info["delivery"]) == {"predictor"}
