"""Posts to the user's webhook. A webhook that is down never fails a run."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from grid_pipeline.errors import BadSettings, GridError
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.lake.outputs import find_stored, parts
from grid_pipeline.settings.operations import OperationSettings
from grid_pipeline.sources.network import BAD_ADDRESS, client, within
from grid_pipeline.steps.neso.excursions import neso_events

DEADLINE_S = 10


def _post(lake: Lake, event: str, text: str, **details: Any) -> bool:
    url = lake.settings[OperationSettings].webhook_url
    if not url:
        return False
    if lake.is_simulated:
        text = f"(Simulated data) {text}"

    def send() -> None:
        with client(DEADLINE_S) as http:
            http.post(url, json={"event": event, "text": text, **details}).raise_for_status()

    try:
        within(DEADLINE_S, send)
    except BAD_ADDRESS:
        cause = "`webhook_url` under [operations] is not a valid address"
    except (httpx.ProxyError, GridError) as error:
        cause = str(error)
    except (httpx.HTTPError, OSError) as error:
        cause = type(error).__name__  # its text would put the webhook's secret address in the log
    else:
        return True
    logging.getLogger(__name__).warning("The webhook failed: %s", cause)
    return False


def post_failure(lake: Lake, what: str, message: str) -> None:
    _post(lake, "run_failed", f"{what} failed: {message}", step=what)


def open_or_alert(root: Path | str) -> Lake:
    """Open the lake. A mistake in its settings is posted, once, to the last good address."""
    settings, cache = Path(root) / "settings.toml", Path(root) / "cache"
    text = settings.read_bytes() if settings.exists() else b""
    try:
        lake = Lake(root)
    except BadSettings as error:
        with suppress(BadSettings):
            lake = Lake(root, settings="cache/last-good-settings.toml")
            if read_json(cache / "settings-alert.json") != str(error):
                post_failure(lake, "Reading the settings", str(error))
                lake.write_json(cache / "settings-alert.json", str(error))
        raise
    last_good = cache / "last-good-settings.toml"
    if not last_good.exists() or last_good.read_bytes() != text:
        with lake.writing(last_good) as file:
            file.write(text)
    (cache / "settings-alert.json").unlink(missing_ok=True)
    return lake


def post_excursions(lake: Lake, month: str | None = None) -> None:
    """Announce, once each, the episodes that passed a statutory limit."""
    if not lake.settings[OperationSettings].webhook_url:
        return
    for part in parts(lake, neso_events, month):
        stored = find_stored(lake, neso_events, part)
        for row in stored.read().to_pylist() if stored else ():
            receipt = lake.root / "alerts" / f"{row['start_time']:%Y%m%dT%H%M%S}.json"
            if not row["seconds_outside_statutory"] or receipt.exists():
                continue
            text = (
                "Frequency reached {extreme_hz} Hz at {extreme_time:%Y-%m-%d %H:%M:%S} UTC, and "
                "was outside the statutory limits for {seconds_outside_statutory} s."
            ).format(**row)
            details = {"start_time": row["start_time"].isoformat(), "extreme_hz": row["extreme_hz"]}
            with lake.lock(receipt):
                if not receipt.exists() and _post(lake, "statutory_excursion", text, **details):
                    lake.write_json(receipt, text)
