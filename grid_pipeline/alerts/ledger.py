"""What people have been told, and what more they need to hear as the data change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel

from grid_pipeline.alerts.alert import PAUSES, Alert, Message, State
from grid_pipeline.lake.layout import Lake, digest_of, read_json
from grid_pipeline.settings.grid import BandSettings

_PATIENCE_S = 10


class Change(NamedTuple):
    alert: Alert
    message: Message


class Waiting(BaseModel):
    """A message that some address has yet to take."""

    message: Message
    taken_by: list[str] = []


class Refusal(BaseModel):
    reason: str
    count: int
    until_s: float


class Ledger(BaseModel):
    """One file, so that an alert and its message are recorded together or not at all."""

    alerts: list[Alert] = []
    """Each with the severity that was last told."""
    months: dict[str, str] = {}
    """A digest of each month's tables and the settings, as they were last judged."""
    outbox: list[Waiting] = []
    refusals: dict[str, Refusal] = {}
    """By a digest of the address."""

    def pairs(self, found: Sequence[Alert]) -> list[tuple[Alert, Alert | None]]:
        """Each alert with what was told of it. Starts shift as data arrive, so the nearest wins."""
        candidates = sorted(
            (abs(told.start - alert.start), new, old)
            for new, alert in enumerate(found)
            for old, told in enumerate(self.alerts)
            if alert.touches(told)
        )
        olds: dict[int, int] = {}
        for _, new, old in candidates:
            if new not in olds and old not in olds.values():
                olds[new] = old
        return [(a, self.alerts[olds[n]] if n in olds else None) for n, a in enumerate(found)]

    def open(self, alert: Alert) -> Change:
        alert.id = digest_of([alert.rule, alert.subject, str(alert.start), alert.frequency_hz])
        self.alerts.append(alert)
        return Change(alert, alert.message("closed" if alert.is_over else "open", is_first=True))

    def revise(self, told: Alert, alert: Alert) -> Change | None:
        """Follow an alert. There is a message only if it is materially worse, or has ended."""
        is_first = (told.rule, alert.rule) == ("disturbance", "statutory_excursion")
        if is_first or alert.is_worse_than(told) or (alert.is_over and not told.is_over):
            alert.id = told.id
            self.alerts[self.alerts.index(told)] = alert
            state: State = "closed" if alert.is_over else "updated"
            return Change(alert, alert.message(state, is_first=is_first))
        told.start, told.end, told.frequency_hz = alert.start, alert.end, alert.frequency_hz
        return None

    def withdraw(self, is_gone: Callable[[Alert], bool]) -> list[Change]:
        """Close the open alerts that no longer hold. An event is remembered, lest it come back."""
        gone = [told for told in self.alerts if not told.is_over and is_gone(told)]
        for told in gone:
            if told.rule not in PAUSES:
                self.alerts.remove(told)
            told.is_over, told.text = True, _farewell(told)
        return [Change(told, told.message("closed")) for told in gone]

    def queue(self, message: Message) -> None:
        self.outbox.append(Waiting(message=message))


def _farewell(alert: Alert) -> str:
    if alert.rule == "run_failed":
        return f"{alert.subject} works again."
    if alert.rule == "site_silent":
        return f"{alert.subject} is no longer silent."
    return f"the data no longer show this as an event of its own. {alert.text}"


@contextmanager
def open_ledger(lake: Lake) -> Iterator[Ledger]:
    """The ledger, locked, and saved if the block changes it."""
    path = lake.root / "alerts" / "ledger.json"
    with lake.lock(path).acquire(timeout=_PATIENCE_S):
        saved = read_json(path)
        ledger = Ledger.model_validate(saved) if saved else Ledger(alerts=_receipts(lake))
        yield ledger
        if (changed := ledger.model_dump(mode="json")) != saved:
            lake.write_json(path, changed)


def _receipts(lake: Lake) -> list[Alert]:
    """The excursions that a lake of format 1 has posted. Each left a file named for its start."""
    subject = f"{lake.settings[BandSettings].nominal_hz:g}"
    paths = lake.root.glob("alerts/????????T??????.json")
    starts = [datetime.fromisoformat(path.stem).replace(tzinfo=UTC) for path in sorted(paths)]
    return [
        Alert(rule="statutory_excursion", subject=subject, start=t, end=t, text="", is_over=True)
        for t in starts
    ]
