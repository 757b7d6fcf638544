"""JockeyBench: horse racing replayed day by day. Importing this registers the environments with Gymnasium."""

import gymnasium

from jockey_env.lazy import exports

_MODULES = {
    "Episode": "envs.episode",
    "InputError": "errors",
    "JockeyEnv": "envs.single",
    "JockeyError": "errors",
    "Limits": "protocol.rules",
    "OutageError": "errors",
    "Policy": "envs.policy",
    "Tariff": "protocol.rules",
    "from_frame": "sources.table",
    "import_table": "sources.table",
    "make_world": "sources.world",
    "run_episode": "envs.policy",
    "sweep": "benchmarks.sweep",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)


def env_id(workflow: str) -> str:
    return f"JockeyBench-{workflow.title()}-v0"


for _workflow, _runs_code in {"program": True, "adaptive": True, "forecast": False, "ranking": False}.items():
    gymnasium.register(
        env_id(_workflow),
        entry_point="jockey_env.envs.single:JockeyEnv",
        vector_entry_point=None if _runs_code else "jockey_env.envs.vector.env:JockeyVectorEnv",
        kwargs={"workflow": _workflow},
        # Billed CPU time differs from run to run. All else repeats.
        nondeterministic=_runs_code,
    )
