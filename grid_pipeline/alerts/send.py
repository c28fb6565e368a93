"""One message to one address: through Apprise to a service that it knows, or else as JSON."""

import logging
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote

import httpx

from grid_pipeline.alerts.alert import Message
from grid_pipeline.errors import GridError
from grid_pipeline.sources.network import (
    BAD_ADDRESS,
    Offline,
    client,
    is_offline,
    refuse_if_offline,
    within,
)

if TYPE_CHECKING:
    from apprise import NotifyBase

DEADLINE_S = 10
_SELF_HOSTED = ("json", "form", "xml", "mmost")
"""Apprise's services that contact only the host in their address."""
_LONGEST_REASON = 300


def send(address: str, message: Message) -> str | None:
    """Returns why it was refused, with no part of the address, which is a secret."""
    try:
        within(DEADLINE_S, lambda: _send(address, message))
    except TimeoutError, httpx.TimeoutException:
        return f"it did not answer within {DEADLINE_S} s"
    except BAD_ADDRESS:
        return "it is not a valid address"
    except Offline as error:
        return str(error).removesuffix(".")
    except (GridError, httpx.HTTPError, OSError) as error:
        return _without_secrets(str(error) or type(error).__name__, address)
    return None


def _send(address: str, message: Message) -> None:
    import apprise  # it takes half a second to load its services

    logging.getLogger("apprise").propagate = False  # it logs a plain webhook's address as an error
    # With no time limit of its own, Apprise starts no thread that could keep the process alive.
    asset = apprise.AppriseAsset(app_id="grid-pipeline", async_mode=False, service_timeout=0)
    if service := apprise.Apprise.instantiate(address, asset):
        if is_offline():
            _keep_on_this_machine(service)
        text = message["text"].replace("@", "@\N{ZERO WIDTH SPACE}")  # a name must call nobody
        kind = "success" if message.get("state") == "closed" else "warning"
        result = apprise.Apprise(service, asset).notify(text, notify_type=kind, body_format="text")
        if not result:
            raise GridError(" ".join(entry.message for entry in result.logs()) or "it failed")
    elif address.lower().startswith(("http://", "https://")):
        _post(address, message)
    else:
        raise httpx.InvalidURL("Apprise does not know it.")


def _post(address: str, message: Message) -> None:
    with client(DEADLINE_S) as http:
        response = http.post(address, json=message)
    if not response.is_success:
        raise GridError(
            f"it answered {response.status_code} {response.reason_phrase} {response.text}"
        )


def _keep_on_this_machine(service: NotifyBase) -> None:
    """Apprise has a client of its own, and most of its services ignore the address's host."""
    from requests.utils import get_environ_proxies, select_proxy

    if getattr(service, "protocol", None) not in _SELF_HOSTED:
        raise Offline(f"GRID_OFFLINE is set, so {service.service_name} is not contacted.")
    url = service.request_url
    refuse_if_offline(httpx.Request("POST", url))
    if select_proxy(url, get_environ_proxies(url)):
        raise Offline("GRID_OFFLINE is set, so Apprise may not use the environment's proxy.")
    service.redirects = False


def _without_secrets(reason: str, address: str) -> str:
    """A server may quote the request. Any long word of the address could be its key."""
    words = {
        word for each in (address, unquote(address)) for word in re.findall(r"[\w-]{5,}", each)
    }
    for word in sorted(words, key=len, reverse=True):
        reason = reason.replace(word, "…")
    return " ".join(reason.split())[:_LONGEST_REASON].removesuffix(".")
