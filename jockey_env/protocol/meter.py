"""Serves priced tools within one allowance, and keeps count."""

import hashlib
from collections.abc import Set
from typing import Any

import orjson
import pydantic

from jockey_env.archive.view import View
from jockey_env.errors import explain
from jockey_env.protocol.paging import Refusal
from jockey_env.protocol.rules import MILLIONTHS, Allowance, Tariff
from jockey_env.protocol.tools import TOOLS, Reply
from jockey_env.record.events import Read


class Meter:
    """Its `reads` are not booked until someone records them, so an execution cut short by an outage is free."""

    def __init__(self, view: View, tariff: Tariff, allowance: Allowance, paid_for: Set[str]) -> None:
        self._view, self._tariff, self._paid_for = view, tariff, paid_for
        self._calls, self._cells = allowance.calls, allowance.cells
        self._new: set[str] = set()
        self.reads: list[Read] = []

    def serve(self, name: object, given: object) -> Reply:
        """The reply or the refusal, with its receipt."""
        if self._calls <= 0:
            return self.receipted({"error": "the allowance of calls is used up"})
        reply, read = self._read(name, given)
        if read.billed_cells > self._cells:
            return self.receipted({"error": f"the reply has {read.cells} cells, and the allowance {self._cells} left"})
        self.reads.append(read)
        self._new.add(read.digest)
        self._calls -= 1
        self._cells -= read.billed_cells
        return self.receipted(reply, read)

    def receipted(self, reply: Reply, read: Read | None = None) -> Reply:
        cells, calls = (read.billed_cells, 1) if read else (0, 0)
        fee = self._tariff.read_millionths(cells, calls) / MILLIONTHS
        reply["_cost"] = {"fee": fee, "cells": cells, "calls": calls, "repeat": bool(read and read.repeat)}
        reply["_budget"] = {"calls": self._calls, "cells": self._cells}
        return reply

    def _read(self, name: object, given: object) -> tuple[Reply, Read]:
        if not isinstance(name, str) or name not in TOOLS:
            return _refused(ascii(name)[:64], {}, f"no such tool here; the priced tools are {', '.join(TOOLS)}")
        model, tool = TOOLS[name]
        try:
            request = model.model_validate(given)
        except pydantic.ValidationError as error:
            return _refused(name, {}, f"bad arguments: {explain(error)}")
        arguments = request.model_dump(exclude_defaults=True)
        try:
            reply, cells = tool(self._view, request)
        except Refusal as refusal:
            return _refused(name, arguments, str(refusal))
        digest = _digest(name, {**arguments, "max_spend": None}, reply)
        read = Read(name, arguments, cells, digest in self._paid_for or digest in self._new, digest)
        fee = self._tariff.read_millionths(read.billed_cells, 1) / MILLIONTHS
        if request.max_spend is not None and fee > request.max_spend:
            return _refused(name, arguments, f"the reply would cost {fee}, which is more than max_spend")
        return reply, read


def _refused(name: str, arguments: dict[str, Any], reason: str) -> tuple[Reply, Read]:
    return {"error": reason}, Read(name, arguments, refusal=reason)


def _digest(name: str, arguments: dict[str, Any], reply: Reply) -> str:
    asked = orjson.dumps([name, arguments], option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(asked + orjson.dumps(reply)).hexdigest()[:32]
