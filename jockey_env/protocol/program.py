"""A workspace, and the versions of the program that have been accepted from it."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from jockey_env.record.events import Saved
from jockey_env.sandbox.job import Files

STRATEGY = "strategy.py"
NOTES = "NOTES.md"


@dataclass(frozen=True)
class Program:
    files: Files
    mode: Literal["code", "uniform"] = "code"

    @classmethod
    def of(cls, workspace: Files, mode: Literal["code", "uniform"] = "code") -> "Program":
        """Notes are no part of a program, so changing them costs no validation."""
        return cls({name: content for name, content in workspace.items() if name != NOTES and mode == "code"}, mode)

    @cached_property
    def digest(self) -> str:
        parts = (b"%s %d " % (name.encode(), len(content)) + content for name, content in sorted(self.files.items()))
        return hashlib.sha256(self.mode.encode() + b"".join(parts)).hexdigest()[:32]


@dataclass(frozen=True)
class Workspace:
    """All that an agent keeps from one phase to the next."""

    files: Files = field(default_factory=dict)
    versions: tuple[Program, ...] = ()
    """The current program, then the valid one before it."""

    def after(self, saved: Saved) -> "Workspace":
        if not saved.accepted:
            notes = {NOTES: saved.files[NOTES]} if NOTES in saved.files else {}
            return replace(self, files=self.files | notes)
        program = Program.of(saved.files, saved.mode)
        unchanged = not saved.program or self.versions[:1] == (program,)
        return Workspace(saved.files, self.versions if unchanged else (program, *self.versions[:1]))
