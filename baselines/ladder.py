"""The references, by name."""

from typing import Any

from jockey_env.archive.store import Archive
from jockey_env.baselines.external import SOURCES
from jockey_env.errors import InputError
from jockey_env.lazy import load

PROGRAMS = ("R0", "R1", "R2", "R3")
OFFLINE = ("F18", "FAGENT", "FV5", "boosted")
_MAKERS = {
    **dict.fromkeys(PROGRAMS, "programs:Fitted"),
    **dict.fromkeys(OFFLINE, "offline:Offline"),
    **dict.fromkeys(SOURCES, "external:External"),
}
NAMES = tuple(_MAKERS)


def Reference(name: str, **settings: Any) -> Any:
    """The policy of that name: R0 to R3, F18, FAGENT, FV5, boosted, expert, a market, or oracle."""
    if name not in _MAKERS:
        raise InputError(f"there is no reference {name!r}: choose from {', '.join(NAMES)}")
    return load(f"jockey_env.baselines.{_MAKERS[name]}")(name, **settings)


def ladder(archive: Archive) -> list[str]:
    """The references that need no long training, and whose data the archive has."""
    return [*PROGRAMS, *(name for name, column in SOURCES.items() if column in archive.manifest.withheld)]
