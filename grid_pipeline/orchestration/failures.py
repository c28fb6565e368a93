"""Alerts about failures, which close when the same work next succeeds."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from grid_pipeline.alerts.alert import Alert
from grid_pipeline.alerts.announce import never_failing
from grid_pipeline.alerts.ledger import open_ledger
from grid_pipeline.alerts.outbox import addresses, deliver, send_from
from grid_pipeline.errors import BadSettings
from grid_pipeline.lake.layout import Lake
from grid_pipeline.settings.alerts import AlertSettings

REMIND_AFTER = timedelta(days=1)
READING_SETTINGS = "Reading the settings"


def post_failure(lake: Lake, what: str, message: str) -> None:
    """Tell of a failure, unless the same one was told within a day."""
    if not addresses(lake) or "run_failed" not in lake.settings[AlertSettings].rules:
        return
    now, text = datetime.now(UTC), f"{what} failed: {message}"
    alert = Alert(
        rule="run_failed", subject=what, start=now, end=now, text=text, details={"step": what}
    )
    with never_failing():
        try:
            _record(lake, alert)
        except OSError:  # a full disk is a failure that must be heard of
            for address in addresses(lake):
                send_from(lake, address, alert.message("open", is_first=True))
            raise
        deliver(lake)


def _record(lake: Lake, alert: Alert) -> None:
    with open_ledger(lake) as ledger:
        ((_, told),) = ledger.pairs([alert])
        if told is None:
            ledger.queue(ledger.open(alert).message)
        elif told.text != alert.text or alert.end - told.end > REMIND_AFTER:
            told.text, told.end = alert.text, alert.end
            ledger.queue(told.message("updated", is_first=True))


def post_recovery(lake: Lake, what: str) -> None:
    """Close the alert about this work, if it had failed."""
    if not addresses(lake):
        return
    with never_failing():
        with open_ledger(lake) as ledger:
            ended = ledger.withdraw(lambda told: (told.rule, told.subject) == ("run_failed", what))
            for change in ended:
                ledger.queue(change.message)
        if ended:
            deliver(lake)


def open_or_alert(root: Path | str) -> Lake:
    """Open the lake. A mistake in its settings is posted to the last good addresses."""
    settings = Path(root) / "settings.toml"
    text = settings.read_bytes() if settings.exists() else b""
    try:
        lake = Lake(root)
    except BadSettings as error:
        with suppress(BadSettings):
            lake = Lake(root, settings="cache/last-good-settings.toml")
            post_failure(lake, READING_SETTINGS, str(error))
        raise
    last_good = lake.cache / "last-good-settings.toml"
    if not last_good.exists() or last_good.read_bytes() != text:
        with lake.writing(last_good) as file:
            file.write(text)
    post_recovery(lake, READING_SETTINGS)
    return lake
