"""LLM policies for both code workflows, their provider client, and a server for outside scaffolds."""

from jockey_env.lazy import exports

_MODULES = {
    "AdaptiveAgent": "agent",
    "LLMForecaster": "forecaster",
    "Model": "settings",
    "Prices": "settings",
    "ProgramAgent": "agent",
    "Progress": "spending",
    "Prompt": "prompts",
    "ScaffoldDesk": "scaffold",
    "build_prompt": "prompts",
    "complete": "provider",
    "conversations": "transcript",
    "requests": "transcript",
}
__all__ = list(_MODULES)
__getattr__ = exports(__name__, _MODULES)
