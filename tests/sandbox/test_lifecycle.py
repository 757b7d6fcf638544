import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest

from jockey_env import InputError, run_episode
from jockey_env.baselines import Reference
from jockey_env.sandbox import host
from jockey_env.sandbox.host import Sandbox
from jockey_env.sandbox.job import Bounds, Job, Unconfined
from tests.programs import BY_NUMBER, BY_PRIZE, at_race_time, make, program

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs the forking helper")


def echo(name, arguments):
    return {"echo": [name, arguments]}


@pytest.fixture
def elsewhere(monkeypatch):
    """As on macOS and Windows: no confinement, and no fork."""
    monkeypatch.setattr(Sandbox, "shared", partial(Sandbox, platform="darwin"))


@linux
def test_killing_the_helper_mid_day_costs_no_forecast_and_no_fee(toy, one_sandbox):
    slow = program("import time\n" + at_race_time("time.sleep(0.1)"))
    infos = []
    for kill in (False, True):
        env = make(toy)
        env.reset(seed=0)
        env.unwrapped.desk.call("save_strategy", files={"strategy.py": slow})
        helper = one_sandbox._launcher.pid
        if kill:
            threading.Timer(0.15, os.kill, (helper, signal.SIGKILL)).start()
        infos.append(env.step("")[-1])
    assert one_sandbox._launcher.pid != helper
    assert list(infos[1]["delivery"]) == ["predictor"] * 4
    assert (infos[0]["fee"], infos[0]["log_gain"]) == (infos[1]["fee"], infos[1]["log_gain"])


@linux
def test_a_dropped_sandbox_leaves_no_process_or_folder():
    sandbox = Sandbox()
    assert sandbox.run(Job({}, code="result = sdk.call('a', b=1)"), echo).value == {"echo": ["a", {"b": 1}]}
    sandbox.run(Job({"m.py": b"def f(sdk, x): return x"}, "m:f", 1), echo)
    helper, folder = psutil.Process(sandbox._launcher.pid), sandbox._folder
    family = [helper, *helper.children()]
    del sandbox
    gc.collect()
    assert_gone(family)
    assert not folder.parent.exists()


@linux
def test_programs_die_with_their_host():
    code = """
from jockey_env.sandbox.host import *
Sandbox().run(Job({}, code="sdk.call('x')\\nwhile True: pass"), lambda *_: print(flush=True) or {})
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        family = psutil.Process(process.pid).children(recursive=True)
        folder = os.path.dirname(family[0].cwd())  # noqa: PTH120
        process.kill()
    assert len(family) > 1
    assert_gone(family)
    shutil.rmtree(folder)


def assert_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 20
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(alive, processes))


@linux
def test_a_confinement_that_fails_its_proof_is_refused(monkeypatch):
    monkeypatch.setitem(host._CHOICES, "landlock", ("off",))
    with pytest.raises(Unconfined, match="could read a file outside and read this package and write"):
        Sandbox("landlock").run(Job({}, code="1"), echo)


@linux
@pytest.mark.parametrize("has_bubblewrap", [True, False])
def test_a_kernel_without_landlock_gets_bubblewrap_or_a_refusal(has_bubblewrap):
    if has_bubblewrap and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    code = """
import ctypes, json, struct
from jockey_env.sandbox.host import *
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
no_landlock = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert libc.prctl(22, ctypes.c_ulong(2), struct.pack("HP", 4, ctypes.addressof(no_landlock))) == 0
try:
    print(json.dumps(Sandbox().run(Job({}, code="import os; result = os.path.exists('/etc/passwd')"), print).value))
except Unconfined as error:
    print(json.dumps(str(error)))
"""
    environment = os.environ | ({} if has_bubblewrap else {"PATH": ""})
    answer = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
    if has_bubblewrap:
        assert answer is False
    else:
        assert "Landlock is unavailable" in answer
        assert "bubblewrap is not installed" in answer


def test_without_confinement_code_is_refused_with_the_reason(toy, elsewhere):
    env = make(toy)
    env.reset(seed=0)
    with pytest.raises(InputError, match=r'needs Linux.*sandbox="off"'):
        env.step(BY_NUMBER)
    assert env.unwrapped.desk.call("status")["days_run"] == 0


def test_without_confinement_the_references_and_trusted_code_still_run(toy, request):
    settings = {"days": 1, "limits": {"validation_races": 1}}

    def both():
        reference = run_episode(make(toy, **settings), Reference("R2"), seed=0)
        own = run_episode(make(toy, sandbox="off", **settings), lambda *_: BY_PRIZE, seed=0)
        return reference.summary(), own.summary()

    confined = both()
    request.getfixturevalue("elsewhere")
    assert both() == confined
    assert [each["delivered"] for each in confined] == [1, 1]


@pytest.mark.parametrize(
    ("code", "error", "output"),
    [("print('said')", "", "said\n"), ("while True: pass", "seconds", ""), ("import os; os._exit(4)", "status 4", "")],
)
def test_a_spawned_child_keeps_its_output_and_its_limits(code, error, output):
    finished = Sandbox("off", platform="win32").run(Job({}, code=code, bounds=Bounds(1.5, 1.5)), echo)
    assert (error in finished.error, bool(finished.error), finished.output) == (True, bool(error), output)


@linux
@pytest.mark.parametrize(
    "clean", [lambda folder: (folder / "helper.py").unlink(), lambda folder: shutil.rmtree(folder.parent)]
)
def test_a_cleaned_temporary_folder_costs_no_forecast(toy, one_sandbox, clean):
    env = make(toy)
    env.reset(seed=0)
    env.step({"strategy.py": program("import helper"), "helper.py": ""})
    clean(one_sandbox._folder)
    assert set(env.step("")[-1]["delivery"]) == {"predictor"}


@linux
def test_a_suspended_host_does_not_blame_the_program():
    code = """
from jockey_env.sandbox.host import *
job = Job({}, code="sdk.call('x'); result = 'fine'", bounds=Bounds(wall_seconds=1.5))
print(Sandbox().run(job, lambda *_: print(flush=True) or os.kill(os.getpid(), 19) or {}).value)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        time.sleep(2)
        process.send_signal(signal.SIGCONT)
        assert process.stdout.read() == "fine\n"
