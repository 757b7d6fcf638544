"""Scores and fees, derived from a record and its archive."""

from dataclasses import dataclass

from jockey_env.archive.days import outcome_of, races_of
from jockey_env.archive.store import Archive
from jockey_env.archive.view import Outcome
from jockey_env.arrays import Bools, Ints
from jockey_env.errors import InputError
from jockey_env.protocol.accounts import Accounts
from jockey_env.protocol.forecast import Forecast
from jockey_env.protocol.rules import Tariff
from jockey_env.protocol.scoring import Scores, score
from jockey_env.record.events import Arm, Position, Sealed
from jockey_env.record.log import Record


@dataclass(frozen=True)
class Day:
    """One arm's race day, once it has been run. Arrays are (R, N)."""

    calendar_day: int
    race_ids: list[str]
    runners: Bools
    numbers: Ints
    forecast: Forecast
    outcome: Outcome
    scores: Scores
    failures: dict[str, str]


class Results:
    """It follows a record as that grows. With another `tariff` it prices the same behaviour again."""

    def __init__(self, archive: Archive, record: Record, tariff: Tariff | None = None) -> None:
        if record.header.archive != archive.manifest.fingerprint:
            raise InputError(f"the record was made on another archive than {archive.path}")
        self.archive, self.record = archive, record
        self.tariff = tariff or Tariff.of(record.header.tariff)
        self.accounts = Accounts(record, self.tariff)
        self.arms: tuple[Arm, ...] = ("A", "S") if record.header.paired else ("A",)
        self._days: dict[Arm, list[Day]] = {"A": [], "S": []}
        self._revenue: dict[Arm, float] = {"A": 0.0, "S": 0.0}
        self._seen = 0

    def days(self, arm: Arm = "A") -> list[Day]:
        """The days that every arm has sealed. No result is seen while another arm's forecasts are still open."""
        while len(self.record.events) > self._seen:
            seals = [self.record.get(Position(each, len(self._days["A"]), "seal")) for each in self.arms]
            if not all(seals):
                break
            for sealed in seals:
                assert isinstance(sealed, Sealed)
                self._days[sealed.at.arm].append(day := self._scored(sealed))
                self._revenue[sealed.at.arm] += float(day.scores.revenue.sum())
        self._seen = len(self.record.events)
        return self._days[arm]

    def revenue(self, arm: Arm = "A") -> float:
        """So far."""
        self.days()
        return self._revenue[arm]

    def continued(self, record: Record) -> "Results":
        """For a copy of the record, without scoring its days again."""
        results = Results(self.archive, record, self.tariff)
        results._days = {arm: list(self.days(arm)) for arm in self._days}
        results._revenue, results.accounts = dict(self._revenue), self.accounts.continued(record)
        return results

    def _scored(self, sealed: Sealed) -> Day:
        day = self.record.header.days[sealed.at.day]
        races, outcome = races_of(self.archive, day), outcome_of(self.archive, day)
        forecast = Forecast.of(sealed)
        scores = score(forecast, outcome, self.tariff)
        return Day(day, list(races.ids), races.runners, races.numbers, forecast, outcome, scores, sealed.failures)
