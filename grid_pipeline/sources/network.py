"""The one HTTP client. With GRID_OFFLINE=1 it reaches this machine only."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import SOCKSError

from grid_pipeline.errors import GridError

BAD_ADDRESS = (httpx.InvalidURL, UnicodeError)
"""What a mistyped address raises."""


class Offline(GridError):
    """A request was not sent, because GRID_OFFLINE is set."""


def is_offline() -> bool:
    return os.environ.get("GRID_OFFLINE", "").lower() not in ("", "0", "false", "no")


def refuse_if_offline(request: httpx.Request) -> None:
    host = request.url.host
    try:
        is_local = host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        is_local = False
    if is_offline() and not is_local:
        raise Offline(f"GRID_OFFLINE is set, so {host} is not contacted.")


def proxy_for(url: httpx.URL) -> str | None:
    """The proxy that the environment names for this address. Offline, there is none."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_offline() or proxy_bypass(url.netloc.decode()):
        return None
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):  # a name, which proxy_bypass has seen to
            if ip_address(url.host) in ip_network(entry.strip(" []"), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


class _Routes(httpx.BaseTransport):
    """Chooses a proxy for each request. httpx's own choice fails on an IPv6 range in NO_PROXY."""

    def __init__(self) -> None:
        self._routes: dict[str | None, httpx.HTTPTransport] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not 0 <= (request.url.port or 0) <= 65535:
            raise httpx.InvalidURL("Its port is out of range.")
        proxy = proxy_for(request.url)
        if proxy not in self._routes:
            try:
                self._routes[proxy] = httpx.HTTPTransport(proxy=proxy)
            except ValueError, httpx.InvalidURL:  # their text would show the proxy's password
                raise httpx.ProxyError(
                    f"the proxy in {request.url.scheme.upper()}_PROXY or ALL_PROXY is not an http, "
                    "https or socks5 address"
                ) from None
        send = partial(self._routes[proxy].handle_request, request)
        try:
            if proxy and proxy.startswith("socks"):  # httpx waits for ever for its greeting
                return within(2 * request.extensions["timeout"]["read"], send)
            return send()
        except TimeoutError:
            raise httpx.ConnectTimeout("the proxy did not answer") from None
        except SOCKSError:
            raise httpx.ProxyError("the proxy does not speak SOCKS5") from None

    def close(self) -> None:
        for route in self._routes.values():
            route.close()


def client(timeout_s: float) -> httpx.Client:
    """The hook sees each hop of a redirect."""
    return httpx.Client(
        timeout=timeout_s,
        follow_redirects=True,
        transport=_Routes(),
        trust_env=not is_offline(),
        headers={"User-Agent": "grid-pipeline"},
        event_hooks={"request": [refuse_if_offline]},
    )


def within[T](seconds: float, call: Callable[[], T]) -> T:
    """What the call returns, or TimeoutError.

    A client's timeout is for each read. It bounds neither a name's look-up nor a trickle of bytes.
    """
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result(seconds)
