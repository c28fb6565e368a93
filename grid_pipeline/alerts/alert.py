"""An alert, and the messages that it gives."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel

from grid_pipeline.reports.words import counted
from grid_pipeline.settings.alerts import Rule

Message = dict[str, Any]
State = Literal["open", "updated", "closed"]

NOUNS: dict[Rule, str] = {
    "statutory_excursion": "statutory excursion",
    "disturbance": "disturbance",
    "oscillation": "oscillation",
    "low_damping": "poorly damped mode",
    "site_silent": "silent site",
    "run_failed": "failure",
}
PAUSES: dict[Rule, timedelta] = {
    "statutory_excursion": timedelta(seconds=60),
    "disturbance": timedelta(seconds=60),
    "oscillation": timedelta(minutes=5),
    "low_damping": timedelta(hours=2),
}
"""How long a condition must stay away to have ended."""
_SAME_MODE_HZ = 0.06
_WORSE, _LONGER, _WRONG = 1.25, 3, 1.05
_LISTED = 5


class Alert(BaseModel):
    """Something that a rule found, as the data show it now."""

    rule: Rule
    subject: str
    """The grid's nominal frequency, or else the site or the step."""
    start: datetime
    end: datetime
    text: str
    frequency_hz: float = 0
    """That of an oscillation or a mode."""
    severity: dict[str, float] = {}
    """Measures that grow as it gets worse. The first ranks it."""
    details: dict[str, Any] = {}
    link: str | None = None
    is_over: bool = False
    id: str = ""

    @property
    def rank(self) -> float:
        return next(iter(self.severity.values()), 0)

    def touches(self, other: Alert) -> bool:
        """Whether the two may be one physical thing."""
        if self.rule in PAUSES:
            pause = PAUSES[self.rule]
            if self.start - other.end > pause or other.start - self.end > pause:
                return False
        rules = {self.rule, other.rule}
        return (
            self.subject == other.subject
            and (len(rules) == 1 or rules == {"disturbance", "statutory_excursion"})
            and abs(self.frequency_hz - other.frequency_hz) <= _SAME_MODE_HZ
        )

    def is_worse_than(self, told: Alert) -> bool:
        """What was told as final is corrected for less than it takes to update an open alert."""
        for name in self.severity.keys() & told.severity.keys():
            ratio = _LONGER if name == "seconds" else _WORSE
            if self.severity[name] >= told.severity[name] * (_WRONG if told.is_over else ratio):
                return True
        return False

    def message(self, state: State, *, is_first: bool = False) -> Message:
        """Only a rule's first message about something has the rule's name as its event."""
        event, text = str(self.rule), self.text
        if not is_first:
            event = f"alert_{state}"
            text = f"{'Closed' if state == 'closed' else 'Worse'}: {text}"
        if self.rule in PAUSES and state != "closed":
            text += " It may not be over."
        return {
            "event": event,
            "text": text,
            "alert_id": self.id,
            "rule": self.rule,
            "state": state,
            "start_time": self.start.isoformat(),
            "link": self.link,
            **self.details,
        }


def summary(messages: Sequence[Message], link: str) -> Message:
    """Many messages, the gravest first, as one."""
    counts = Counter(NOUNS[message["rule"]] for message in messages)
    lines = [f"Summary: {', '.join(counted(count, noun) for noun, count in counts.items())}."]
    lines += [f"- {message['text']}" for message in messages[:_LISTED]]
    if messages[_LISTED:]:
        lines.append(f"- and {len(messages) - _LISTED:,} more.")
    return {"event": "summary", "text": "\n".join(lines), "link": link, "alerts": list(messages)}
