"""Real `jockeybench study` processes, stopped in each way that a long study is."""

import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest
from distributed import Client, LocalCluster

from jockey_env.benchmarks.audit.checks import audit
from jockey_env.benchmarks.study.folder import Folder
from jockey_env.benchmarks.study.running import run_study
from tests.benchmarks.studies import POLICIES, events, model, settings, substance, thorough, toml
from tests.scripted_server import ScriptedServer

pytestmark = pytest.mark.acceptance
PATIENCE_SECONDS = 180


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(thorough) as server:
        yield server


@pytest.fixture(scope="module")
def file(toy, server, tmp_path_factory):
    entries = model(server, workflow=["program", "adaptive"], concurrency=1), "R1", "closing-market"
    return toml(tmp_path_factory.mktemp("file") / "study.toml", settings(toy, *entries, days=4, repeats=2))


@pytest.fixture(scope="module")
def unbroken(file, tmp_path_factory):
    run_study(file, out := tmp_path_factory.mktemp("unbroken"), jobs=1, report=False).raise_for_failures()
    return out


@pytest.fixture(autouse=True)
def no_requests_yet(server, unbroken):
    server.script = thorough
    server.requests.clear()


@pytest.fixture
def start(file, tmp_path):
    """Starts the study in a process group of its own, as a shell does."""
    started = []

    def begin(*options, **how):
        command = [
            sys.executable,
            "-m",
            "jockey_env.benchmarks.cli",
            "study",
            file,
            "--out",
            tmp_path / "out",
            *options,
        ]
        environment = os.environ | {"TMPDIR": str(tmp_path)}
        started.append(
            subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True, env=environment, **how)
        )
        return started[-1]

    yield begin
    for process in started:
        process.kill()
        process.communicate()


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def written(out):
    return sum(each.stat().st_size for each in out.glob("records/*"))


def replies(out):
    return sum(event["kind"] == "exchanged" for record in out.glob("records/*") for event in events(record))


def gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def ends_as_if_unbroken(out, unbroken, file, server):
    """The rest of the study asks for exactly the replies that the records lack."""
    kept, before = replies(out), {each: each.read_bytes().rpartition(b"\n")[0] for each in out.glob("records/*")}
    server.requests.clear()
    run_study(file, out, jobs=1, report=False).raise_for_failures()
    assert len(server.requests) == replies(unbroken) - kept
    assert all(record.read_bytes().startswith(content) for record, content in before.items())
    assert substance(out) == substance(unbroken)
    assert audit(out).findings == []


def test_a_study_killed_at_random_points_ends_as_an_unbroken_one(start, tmp_path, unbroken, file, server):
    out, draw = tmp_path / "out", random.Random(0)
    points = sorted(draw.uniform(0.02, 0.85) * written(unbroken) for _ in range(4))
    for point, how in zip(points, ["parent", "group", "ctrl-c", "alone"], strict=True):
        jobs, already, kept = 1 if how == "alone" else 2, written(out), replies(out)
        server.requests.clear()
        process = start("--jobs", str(jobs))
        until(lambda: written(out) > max(point, already) or process.poll() is not None)  # noqa: B023
        family = psutil.Process(process.pid).children(recursive=True)
        if how == "parent":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
        said = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
        until(lambda: gone(family))  # noqa: B023
        if how == "ctrl-c":
            assert (process.returncode, "goes on from here" in said, "Traceback" in said) == (130, True, False), said
        # Only a call that was under way is lost: at most one a worker.
        assert 0 <= len(server.requests) - (replies(out) - kept) <= jobs
        assert Counter(each.state for each in Folder.open(out).trials).keys() <= {"finished", "unfinished"}
    assert written(out) < 0.99 * written(unbroken)
    ends_as_if_unbroken(out, unbroken, file, server)


def test_ctrl_c_while_a_worker_starts_gives_no_traceback(start):
    process = start("--jobs", "2")
    until(lambda: any("popen_loky" in " ".join(each.cmdline()) for each in psutil.Process(process.pid).children()))
    # The workers alone, all through their start: a single signal would have to be lucky to fall in it.
    for _ in range(20):
        for each in psutil.Process(process.pid).children():
            if "popen_loky" in " ".join(each.cmdline()):
                each.send_signal(signal.SIGINT)
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
    assert (process.returncode, "Traceback" in said, "FAILED" in said) == (130, False, False), said


def test_a_study_that_runs_out_of_disk_goes_on(start, tmp_path, unbroken, file, server):
    process = start("--jobs", "1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)))
    said = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
    assert (process.returncode, "cannot write the record" in said, "Traceback" in said) == (1, True, False), said
    ends_as_if_unbroken(tmp_path / "out", unbroken, file, server)


@pytest.fixture
def cluster():
    """A scheduler and two worker processes, on loopback only."""
    where = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=None, **where) as cluster:
        yield cluster


def test_a_cluster_that_loses_a_worker_ends_as_an_unbroken_study(cluster, tmp_path, unbroken, file, server, cli):
    out, killed = tmp_path / "out", []

    def script(request):
        if request.phase == "reflection" and once.acquire(blocking=False):
            busy = next(address for address, tasks in client.call_stack().items() if tasks)
            killed.append(psutil.Process(pids[busy]))
            killed[0].kill()
        return thorough(request)

    with Client(cluster, set_as_default=False) as client:
        once, pids, server.script = threading.Lock(), client.run(os.getpid), script
        status, _, said = cli("study", file, "--out", out, "--cluster", cluster.scheduler_address)
    assert (status, len(killed), gone(killed)) == (0, 1, True), said
    assert len(server.requests) - replies(unbroken) in (0, 1)
    assert substance(out) == substance(unbroken)
    assert audit(out).findings == []


def test_on_a_cluster_no_trajectory_remembers_another(cluster, toy, tmp_path):
    """The policy keeps its count in a module that every worker has imported already."""
    (tmp_path / "forgetful.py").write_text(POLICIES.replace("seen = []", "seen = vars(os).setdefault('seen', [])"))
    file = toml(tmp_path / "study.toml", settings(toy, {"use": "forgetful:counting"}, repeats=3))
    done = run_study(file, tmp_path / "out", cluster=cluster.scheduler_address, report=False)
    done.raise_for_failures()
    assert [list(done.folder.episode(each).races["pick"].unique()) for each in done.trials] == [[1, 2]] * 3


def test_a_cluster_stops_asking_when_its_study_is_killed(cluster, start, tmp_path, unbroken, file, server):
    asked, go_on = threading.Event(), threading.Event()
    server.script = lambda request: asked.set() or (go_on.wait(PATIENCE_SECONDS) and thorough(request))
    process = start("--cluster", cluster.scheduler_address)
    assert asked.wait(PATIENCE_SECONDS)
    process.kill()
    with Client(cluster, set_as_default=False) as client:

        def states():
            found = client.run(lambda dask_worker: [each.state for each in dask_worker.state.tasks.values()])
            return {state for each in found.values() for state in each}

        until(lambda: states() == {"cancelled"})
        go_on.set()
        until(lambda: not states())
    assert len(server.requests) <= 2
    ends_as_if_unbroken(tmp_path / "out", unbroken, file, server)
