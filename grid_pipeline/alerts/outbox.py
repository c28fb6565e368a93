"""Delivering the ledger's messages to every address, in order, and backing off from a refusal."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from filelock import Timeout

from grid_pipeline.alerts.alert import Message
from grid_pipeline.alerts.ledger import Refusal, open_ledger
from grid_pipeline.lake.layout import Lake, digest_of
from grid_pipeline.reports.words import counted
from grid_pipeline.settings.alerts import AlertSettings
from grid_pipeline.settings.operations import OperationSettings

FIRST_WAIT_S, LONGEST_WAIT_S = 10, 900
_TURN_S = 5
"""No message is started later than this, since a sensor has only a minute."""


def addresses(lake: Lake) -> dict[str, str]:
    """Each address, with a name for it that is no secret."""
    listed = enumerate(lake.settings[AlertSettings].send_to, 1)
    names = {address: f"address {n} of `send_to` under [alerts]" for n, address in listed}
    if webhook := lake.settings[OperationSettings].webhook_url:
        names[webhook] = "`webhook_url` under [operations]"
    return names


def send_from(lake: Lake, address: str, message: Message) -> str | None:
    """Send a message as people should read it. Returns why it was refused."""
    from grid_pipeline.alerts.send import send  # most runs send nothing, and need no HTTP client

    text = message["text"]
    if lake.is_simulated:
        text = f"(Simulated data) {text}"
    if message["link"]:
        text = f"{text}\n{message['link']}"
    return send(address, message | {"text": text})


def deliver(lake: Lake) -> None:
    """Give every address its turn, side by side, unless another process is doing so."""
    names = addresses(lake)
    with suppress(Timeout), lake.lock(lake.root / "alerts").acquire(blocking=False):
        with ThreadPoolExecutor(len(names)) as pool:
            list(pool.map(lambda address: _take_turn(lake, address), names))
        keys = {digest_of(address) for address in names}
        with open_ledger(lake) as ledger:
            ledger.outbox = [each for each in ledger.outbox if not keys <= {*each.taken_by}]


def _take_turn(lake: Lake, address: str) -> None:
    key, stop_s = digest_of(address), time.monotonic() + _TURN_S
    with open_ledger(lake) as ledger:
        due = [(n, each) for n, each in enumerate(ledger.outbox) if key not in each.taken_by]
        refusal = ledger.refusals.get(key)
    if refusal and time.time() < refusal.until_s:
        return
    for place, waiting in due:
        reason = send_from(lake, address, waiting.message)
        with open_ledger(lake) as ledger:
            earlier = ledger.refusals.pop(key, None)
            if reason:
                count = earlier.count if earlier else 0
                wait_s = min(FIRST_WAIT_S * 2**count, LONGEST_WAIT_S)
                until_s = time.time() + wait_s
                ledger.refusals[key] = Refusal(reason=reason, count=count + 1, until_s=until_s)
                logging.getLogger(__name__).warning(
                    "An alert to %s was refused: %s. It is tried again after %s s.",
                    *(addresses(lake)[address], reason, wait_s),
                )
                return
            ledger.outbox[place].taken_by.append(key)
        if time.monotonic() > stop_s:
            return


def backlog(lake: Lake) -> list[str]:
    """A line for each address that is refusing its messages."""
    lines = []
    with open_ledger(lake) as ledger:
        for address, name in addresses(lake).items():
            key = digest_of(address)
            count = sum(key not in each.taken_by for each in ledger.outbox)
            if refusal := ledger.refusals.get(key):
                lines.append(f"{counted(count, 'alert')} not sent to {name}: {refusal.reason}.")
    return lines
