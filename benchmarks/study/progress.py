"""Shows on standard error how far a study has come."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from jockey_env.benchmarks.study.contents import STANDARD, Plan

if TYPE_CHECKING:
    from jockey_env.agents import spending

_SEAL = b'"kind":"sealed"}\n'
_POLL_SECONDS = 2


def label(plan: Plan) -> str:
    tariff = "" if plan.tariff == STANDARD else f", tariff {plan.tariff}"
    return f"{plan.policy} ({plan.workflow}, {plan.start}, repeat {plan.repeat}{tariff})"


def printable(text: str) -> str:
    """A cause may quote a provider or a program, whose text must not drive the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


class Watcher:
    """A bar of race days on a terminal, and anywhere a line for each trajectory that ends and each turn of a model."""

    def __init__(self, plans: Sequence[Plan], folder: Path | None = None, shown: bool = True) -> None:
        """With the study's `folder` it counts the days in the records, so that it can follow any worker."""
        self._console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
        columns = (BarColumn(20), MofNCompleteColumn(), TextColumn("race days"), TimeElapsedColumn())
        self._bar = Progress(
            *columns,
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not (shown and self._console.is_terminal),
        )
        self._task = self._bar.add_task("", total=sum(plan.days for plan in plans))
        self._folder, self._count = folder, len(plans)
        self._days = dict.fromkeys(plans, 0.0)
        self._unread_from = dict.fromkeys(plans, 0)
        self._lock, self._over = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        self._bar.start()
        if self._folder and not self._bar.disable:
            threading.Thread(target=self._follow, args=(self._folder,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if not self._bar.disable:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(printable(line), soft_wrap=True)

    def days_run(self, days: float) -> None:
        self._bar.advance(self._task, days)

    def ended(self, plan: Plan, remark: str) -> None:
        with self._lock:
            del self._unread_from[plan]
            self._bar.update(self._task, advance=plan.days - self._days[plan], description="")
        self.say(f"[{self._count - len(self._unread_from)}/{self._count}] {label(plan)}: {remark}")

    def of_agent(self, plan: Plan) -> Callable[["spending.Progress"], None]:
        last = None

        def show(now: "spending.Progress") -> None:
            nonlocal last
            tokens = now.input_tokens + now.output_tokens
            dollars = "" if now.dollars is None else f", ${now.dollars:.4f}"
            spent = f"fees {now.fee:,.1f}, {now.model_calls} model calls, {tokens:,} tokens{dollars}"
            line = f"day {now.day + 1}/{plan.days} {now.phase}: {spent}"
            self._bar.update(self._task, description=line)
            if last != (now.day, now.phase) or (self._bar.disable and now.phase != "forecast"):
                self.say(f"{plan.policy}: {line}")
            last = now.day, now.phase

        return show

    def _follow(self, folder: Path) -> None:
        while not self._over.wait(_POLL_SECONDS):
            for plan in list(self._days):
                with self._lock, suppress(KeyError, OSError):
                    self._read_on(plan, self._unread_from[plan], folder / plan.record_name)

    def _read_on(self, plan: Plan, place: int, record: Path) -> None:
        with record.open("rb") as file:
            file.seek(place)
            added = file.read()
        self._unread_from[plan] += added.rfind(b"\n") + 1
        days = added.count(_SEAL) / (1 + plan.paired)
        self._days[plan] += days
        self.days_run(days)
