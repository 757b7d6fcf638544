"""What the tests of studies share."""

import hashlib
import json

from jockey_env.benchmarks.study.folder import Folder
from tests.scripted_server import by_prize, call, save, saves
from tests.toy import START

POLICIES = '''
import os

import numpy as np

seen = []


def noisy(observation, info):
    return np.random.random(observation["runners"].shape)


def counting(observation, info):
    """Backs the first runner on the first day that it sees, the second on the second, and so on."""
    seen.append(1)
    weights = np.ones(observation["runners"].shape)
    weights[:, len(seen) - 1] = 9
    return weights


class Slot:
    def __init__(self, slot=0):
        self.slot = slot

    def act(self, observation, info):
        weights = np.ones(observation["runners"].shape)
        weights[:, self.slot] = 9
        self.slot += 1
        return weights


instance = Slot()


def raising(observation, info):
    if os.environ.get("POLICY_IS_WELL") is None:
        raise ZeroDivisionError("no luck")
    return observation["runners"]


def lingering(observation, info):
    import threading

    threading.Thread(target=threading.Event().wait, daemon=False).start()
    return observation["runners"]


def dying(observation, info):
    os._exit(3)
'''


def thorough(request):
    """Reads, asks for nonsense, computes and saves in exploration, and saves a worse program in reflection."""
    if request.phase == "forecast":
        return saves()(request)
    turns = [save(by_prize(-1), **{"NOTES.md": "worse"})]
    if request.phase == "exploration":
        code = "open('w.bin', 'wb').write(bytes([255]))\nresult = len(sdk.call('history')['examples'])"
        turns = [call("history"), call("card", nonsense=1), call("compute", code=code), save("("), save(by_prize(1))]
        turns.append(call("save_strategy", files={"NOTES.md": "only notes"}))
    return [*turns, "Done."][len(request.results)]


def model(server, **settings):
    return {"name": "m", "model": "scripted", "base_url": server.url, "retries": 0, "backoff_seconds": 0} | settings


def settings(data, *policies, **others):
    """A policy given by its name alone is not isolated, which saves a second a trajectory."""
    entries = [{"name": each, "isolated": False} if isinstance(each, str) else each for each in policies]
    return {"data": str(data), "start": START, "days": 2, **others, "policy": entries}


def toml(path, given):
    def spelled(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(name)} = {spelled(each)}" for name, each in value.items()) + "}"
        return f"[{', '.join(map(spelled, value))}]" if isinstance(value, list) else json.dumps(value)

    path.write_text("".join(f"{name} = {spelled(value)}\n" for name, value in given.items()))
    return path


def events(record):
    return [json.loads(line) for line in record.read_text().split("\n")[1:-1]]


def substance(out):
    """By trial, each event's position, forecasts and reads: all that does not depend on CPU time."""

    def essence(event):
        runs = event.get("runs") or [event.get("run") or {}]
        return event["at"], event.get("probabilities"), event.get("read"), [run.get("reads") for run in runs]

    return {trial.key: sorted(map(essence, events(trial.record)), key=str) for trial in Folder.open(out).trials}


def forge_manifest(out):
    files = [out / "study.json", *out.glob("records/*"), *out.glob("outcomes/*")]
    lines = (f"{hashlib.sha256(each.read_bytes()).hexdigest()}  {each.relative_to(out)}\n" for each in files)
    (out / "manifest.sha256").write_text("".join(lines))
