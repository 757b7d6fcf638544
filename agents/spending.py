"""What a trajectory has spent so far, from its record. Dollars and score-yen are separate books."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import orjson

from jockey_env.agents.settings import Model, Prices
from jockey_env.errors import OutageError
from jockey_env.protocol.accounts import NOTHING, usage_of
from jockey_env.protocol.rules import Tariff
from jockey_env.record.events import Exchanged, Position
from jockey_env.record.log import Record

CAUTIOUS_PRICES = Prices(input=15, output=75)
"""What a cap assumes of a model whose prices were not given."""
_BYTES_A_TOKEN = 3


@dataclass(frozen=True)
class Progress:
    """The totals of a trajectory so far. The model's count both arms, and `fee` is the revised arm's."""

    phase: str
    """`exploration`, `reflection` or `forecast`."""
    day: int
    fee: float
    model_calls: int
    input_tokens: int
    output_tokens: int
    dollars: float | None
    """None without prices."""


OnProgress = Callable[[Progress], object]


class _Tally:
    def __init__(self) -> None:
        self.events = self.model_calls = self.input_tokens = self.output_tokens = 0
        self.usage, self.dollars = NOTHING, 0.0
        self.unpriced = (0, 0)

    def catch_up(self, record: Record) -> None:
        tariff = Tariff.of(record.header.tariff)
        for event in record.events[self.events :]:
            self.events += 1
            if isinstance(event, Exchanged):
                self._add(event)
            elif event.at.arm == "A":
                self.usage += usage_of(event, tariff)

    def dollars_at(self, prices: Prices) -> float:
        """Calls that were recorded without prices count at these."""
        return self.dollars + prices.dollars(*self.unpriced)

    def _add(self, event: Exchanged) -> None:
        self.model_calls += event.reached_model
        self.input_tokens += event.input_tokens or 0
        self.output_tokens += event.output_tokens or 0
        if event.dollars is None:
            sent, received = billable(event.request, event.reply, event.input_tokens, event.output_tokens)
            self.unpriced = (self.unpriced[0] + sent, self.unpriced[1] + received)
        else:
            self.dollars += event.dollars


_tallies: WeakKeyDictionary[Record, _Tally] = WeakKeyDictionary()
_lock = threading.RLock()


def billable(request: object, reply: object, input_tokens: int | None, output_tokens: int | None) -> tuple[int, int]:
    """Tokens that the provider did not count are estimated from the length, so that a cap still binds."""
    if input_tokens is None:
        input_tokens = request.get("bytes", 0) // _BYTES_A_TOKEN if isinstance(request, dict) else 0
    return input_tokens, len(orjson.dumps(reply)) // _BYTES_A_TOKEN if output_tokens is None else output_tokens


def phase_of(at: Position) -> str:
    return "forecast" if at.phase == "forecast" else "reflection" if at.day else "exploration"


def report(record: Record, at: Position, model: Model, on_progress: OnProgress | None) -> None:
    """The callback is called by one thread at a time."""
    if on_progress:
        with _lock:
            tally = _tally(record)
            counts = (tally.model_calls, tally.input_tokens, tally.output_tokens)
            dollars = tally.dollars_at(model.prices) if model.prices else None
            on_progress(Progress(phase_of(at), at.day, tally.usage.fee, *counts, dollars))


def check_cap(record: Record, model: Model) -> None:
    if model.max_dollars is None:
        return
    with _lock:
        spent = _tally(record).dollars_at(model.prices or CAUTIOUS_PRICES)
    if spent < model.max_dollars:
        return
    cause = f"{model.model} has reached its cap of ${model.max_dollars:g} with ${spent:.4g}"
    if model.prices:
        raise OutageError(f"{cause}: raise max_dollars to go on")
    assumed = f"${CAUTIOUS_PRICES.input:g} and ${CAUTIOUS_PRICES.output:g} a million tokens in and out"
    raise OutageError(f"{cause}, at an assumed {assumed}: give its prices or raise max_dollars to go on")


def _tally(record: Record) -> _Tally:
    tally = _tallies.setdefault(record, _Tally())
    tally.catch_up(record)
    return tally
