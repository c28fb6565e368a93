"""Keeping other sites' pages out. The explorer has no login, and a browser can reach loopback."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
"""With any port, since a tunnel's near end may have another."""
HEADERS = {
    # The reports are self-contained, so their scripts, styles and pictures are inline.
    "content-security-policy": "default-src 'self'; script-src 'self' 'unsafe-inline'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def refusal(request: Request) -> str | None:
    """Another site may link to a page, as Dagster and alerts do, and can do nothing else."""
    header = request.headers.get
    host = header("host", "")
    if not LOOPBACK.fullmatch(host):
        return "The explorer answers only as localhost or 127.0.0.1."
    is_own = header("sec-fetch-site", "none") in ("none", "same-origin")
    is_link = request.method == "GET" and header("sec-fetch-dest") == "document"
    if header("origin", f"http://{host}") != f"http://{host}" or not (is_own or is_link):
        return "The explorer takes no request from another site's page."
    # No form can send JSON, and no other site's script can without first asking.
    if request.method == "POST" and header("content-type") != "application/json":
        return "The explorer takes only JSON."
    return None


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        reason = refusal(Request(scope))
        await (PlainTextResponse(reason, 403) if reason else app)(scope, receive, send_with_headers)

    return guard
