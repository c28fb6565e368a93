"""A polite client for NESO's data portal."""

import json
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import httpx
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
)

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake, read_json
from grid_pipeline.progress import progress
from grid_pipeline.settings.operations import PortalSettings
from grid_pipeline.sources.network import BAD_ADDRESS, client, refuse_if_offline, within
from grid_pipeline.sources.reading import limits
from grid_pipeline.sources.staging.cache import month_in_name

CATALOGUE = "/api/3/action/package_show?id=system-frequency-data"
REQUEST_INTERVAL_S = 1.0
"""NESO asks for at most one request a second."""
LONGEST_WAIT_S = 300
SCHEDULE_DEADLINE_S = 25
"""Dagster gives a schedule 60 s, within which a failure must also reach the webhook."""
_ADVICE = "Try again later, or check `url` under [portal] in settings.toml."


@dataclass(frozen=True)
class Resource:
    month: str
    name: str
    url: str
    last_modified: str


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (408, 429, 500, 502, 503, 504)
    return isinstance(
        error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError
    )


def _wait_s(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = (
        error.response.headers.get("Retry-After", "")
        if isinstance(error, httpx.HTTPStatusError)
        else ""
    )
    backoff = REQUEST_INTERVAL_S * 2 ** (state.attempt_number - 1)
    return min(LONGEST_WAIT_S, int(asked) if asked.isdecimal() else backoff)


class Portal:
    def __init__(self, lake: Lake) -> None:
        self._lake, self._settings = lake, lake.settings[PortalSettings]

    def catalogue(self, deadline_s: float | None = None) -> dict[str, Resource]:
        """The latest upload of each published month. All tries together end by the deadline."""
        url, body = self._settings.url.rstrip("/") + CATALOGUE, BytesIO()
        fetch = partial(self._fetch, url, body, "NESO's catalogue", 64 << 20)
        if deadline_s is None:
            fetch()
        else:
            try:
                within(deadline_s, partial(fetch, deadline_s))
            except TimeoutError:
                raise GridError(
                    f"NESO's catalogue did not arrive within {deadline_s:g} s. {_ADVICE}"
                ) from None
        try:
            listed = json.loads(body.getvalue())["result"]["resources"]
            resources = [
                Resource(month, name, item["url"], item.get("last_modified") or "")
                for item in listed
                if (name := re.split(r"[/\\]", unquote(urlsplit(item["url"] or "").path))[-1])
                and (month := month_in_name(name))
            ]
        except ValueError, KeyError, TypeError:
            raise GridError(
                f"{url} did not answer with a catalogue. If the portal has moved, set `url` under "
                "[portal] in settings.toml."
            ) from None
        return {each.month: each for each in sorted(resources, key=lambda r: r.last_modified)}

    def download(self, resource: Resource, path: Path) -> None:
        with path.open("wb") as file:
            self._fetch(resource.url, file, resource.name, limits.UNPACKED_BYTES["neso"])

    def _fetch(
        self, url: str, file: IO[bytes], what: str, most_bytes: int, deadline_s: float = math.inf
    ) -> None:
        end = time.monotonic() + deadline_s

        def attempt() -> None:
            file.seek(0)
            file.truncate()
            with client(min(self._settings.timeout_s, deadline_s)) as http:
                request = http.build_request("GET", url)
                refuse_if_offline(request)
                response = self._in_turn(lambda: http.send(request, stream=True))
                size = int(response.raise_for_status().headers.get("Content-Length", 0))
                for data in progress(response.iter_bytes(), what, size or None, unit="B"):
                    file.write(data)
                    if time.monotonic() > end:
                        raise TimeoutError
                    if file.tell() > most_bytes:
                        raise GridError(f"{what} is over the limit of {most_bytes:,} bytes.")

        attempts = stop_after_attempt(self._settings.attempts) | stop_before_delay(deadline_s)
        try:
            Retrying(
                stop=attempts, wait=_wait_s, retry=retry_if_exception(_is_passing), reraise=True
            )(attempt)
        except (httpx.HTTPError, *BAD_ADDRESS) as error:
            cause = str(error) or type(error).__name__
            if isinstance(error, httpx.HTTPStatusError):  # its own text quotes the signed address
                cause = f"the portal answered {error.response.status_code}"
            raise GridError(f"{what} could not be downloaded: {cause}. {_ADVICE}") from None

    def _in_turn(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        """Space requests out, across all the processes that share the lake."""
        path = self._lake.cache / "last-request.json"
        with self._lake.lock(path):
            since = time.time() - (read_json(path) or 0)
            time.sleep(min(REQUEST_INTERVAL_S, max(0, REQUEST_INTERVAL_S - since)))
            try:
                return send()
            finally:
                self._lake.write_json(path, time.time())
