"""What a record's events used, and what that costs under a tariff."""

from collections import defaultdict
from dataclasses import dataclass

from jockey_env.protocol.rules import MILLIONTHS, Tariff
from jockey_env.record.events import Arm, Asked, Computed, Event, Exchanged, Sealed, reads_of, runs_of
from jockey_env.record.log import Record


@dataclass(frozen=True)
class Usage:
    """Quantities, with their fees in whole millionths of a score-yen, so that sums are exact."""

    cells: int = 0
    calls: int = 0
    cpu_microseconds: int = 0
    cell_millionths: int = 0
    call_millionths: int = 0
    cpu_millionths: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(int.__add__, vars(self).values(), vars(other).values()))

    @property
    def fee(self) -> float:
        return (self.cell_millionths + self.call_millionths + self.cpu_millionths) / MILLIONTHS

    def summary(self) -> dict[str, float]:
        return {"fee": self.fee, "cells": self.cells, "calls": self.calls, "cpu_seconds": self.cpu_microseconds / 1e6}


NOTHING = Usage()


def usage_of(event: Event, tariff: Tariff) -> Usage:
    if isinstance(event, (Sealed, Exchanged)):
        return NOTHING
    reads, times = reads_of(event), [run.cpu_microseconds for run in runs_of(event)]
    cells = sum(read.billed_cells for read in reads)
    return Usage(
        cells=cells,
        calls=len(reads),
        cpu_microseconds=sum(times),
        cell_millionths=sum(tariff.read_millionths(read.billed_cells, 0) for read in reads),
        call_millionths=len(reads) * tariff.read_millionths(0, 1),
        cpu_millionths=sum(map(tariff.cpu_millionths, times)),
    )


def payers(event: Event, paired: bool) -> tuple[Arm, ...]:
    """The frozen arm starts with the exploration's costs and reads."""
    return ("A", "S") if paired and (event.at.day, event.at.phase) == (0, "desk") else (event.at.arm,)


class Accounts:
    """Running totals of a record that may still grow."""

    def __init__(self, record: Record, tariff: Tariff) -> None:
        self._record, self._tariff, self._counted = record, tariff, 0
        self._usage: defaultdict[tuple[object, ...], Usage] = defaultdict(Usage)
        self._digests: defaultdict[Arm, set[str]] = defaultdict(set)

    def total(self, arm: Arm = "A") -> Usage:
        return self._of(arm)

    def of_day(self, day: int, arm: Arm = "A") -> Usage:
        """The day's executions, with the exploration or reflection before them."""
        return self._of(arm, day)

    def of_race(self, day: int, race_id: str, arm: Arm = "A") -> Usage:
        return self._of(arm, day, race_id)

    def against_allowance(self, day: int) -> Usage:
        """What the desk has used of a phase's allowance. Validation has allowances of its own."""
        return self._of("allowance", day)

    def digests(self, arm: Arm) -> set[str]:
        """The reads that the arm has paid for."""
        self._catch_up()
        return self._digests[arm]

    def continued(self, record: Record) -> "Accounts":
        """For a copy of the record, without counting its events again."""
        self._catch_up()
        accounts = Accounts(record, self._tariff)
        accounts._counted, accounts._usage = self._counted, self._usage.copy()
        accounts._digests.update({arm: set(digests) for arm, digests in self._digests.items()})
        return accounts

    def _of(self, *key: object) -> Usage:
        self._catch_up()
        return self._usage.get(key, NOTHING)

    def _catch_up(self) -> None:
        for event in self._record.events[self._counted :]:
            self._counted += 1
            if (usage := usage_of(event, self._tariff)) is NOTHING:
                continue
            for arm in payers(event, self._record.header.paired):
                self._digests[arm].update(read.digest for read in reads_of(event))
                for key in ((arm,), (arm, event.at.day), (arm, event.at.day, event.at.race)):
                    self._usage[key] += usage
            if isinstance(event, Asked | Computed):
                self._usage["allowance", event.at.day] += usage
