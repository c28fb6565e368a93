"""Proxies, mistyped addresses and silent servers. Every socket here is on loopback."""

import os
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from grid_pipeline.errors import GridError
from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.failures import post_failure
from grid_pipeline.sources.network import proxy_for
from grid_pipeline.sources.portal.client import Portal


@pytest.fixture
def online(monkeypatch):
    """Proxies count only when GRID_OFFLINE is unset."""
    for name in [*os.environ]:
        if name.lower().endswith("_proxy") or name == "GRID_OFFLINE":
            monkeypatch.delenv(name)
    return monkeypatch


@contextmanager
def serving(answer):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                answer(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_socks_proxy_carries_the_request(lake, portal, online):
    asked = []

    def socks(link):
        link.recv(99)
        link.sendall(b"\x05\x00")
        asked.append(int.from_bytes(link.recv(99)[-2:]))
        link.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(portal.server_address) as onward:
            onward.sendall(link.recv(9999))
            while data := onward.recv(9999):
                link.sendall(data)

    portal.publish("fnew-2023-1.csv", b"")
    with serving(socks) as address:
        online.setenv("ALL_PROXY", f"socks5://{address}")
        assert list(Portal(Lake(lake.root)).catalogue()) == ["2023-01"]
    assert asked == [portal.server_port]


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [("[fd00::7]", True), ("10.1.2.3", True), ("a.corp.invalid", True), ("b.invalid", False)],
)
def test_names_and_ranges_in_no_proxy_are_honoured(online, host, is_direct):
    online.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    online.setenv("NO_PROXY", "fd00::/8, 10.0.0.0/8,.corp.invalid")
    expected = None if is_direct else "http://proxy.invalid:3128"
    assert proxy_for(httpx.URL(f"https://{host}/")) == expected


def test_an_ipv6_range_in_no_proxy_stops_nothing(lake, portal, online):
    online.setenv("NO_PROXY", "fd00::/8,::1/128")
    post_failure(Lake(lake.root), "a step", "why")
    assert [post["text"] for post in portal.posts] == ["a step failed: why"]


@pytest.mark.parametrize("proxy", ["socks4://me:secret@127.0.0.1", "http://me:secret@127.0.0.1:x"])
def test_an_unusable_proxy_is_named_without_its_password(lake, portal, online, caplog, proxy):
    online.setenv("ALL_PROXY", proxy)
    with pytest.raises(GridError, match="ALL_PROXY") as refusal:
        Portal(Lake(lake.root)).catalogue()
    post_failure(Lake(lake.root), "a step", "why")
    assert "ALL_PROXY" in caplog.text
    assert "secret" not in caplog.text + str(refusal.value)


@pytest.mark.parametrize("url", ["http://127.0.0.1:80x/hook", "http://127.0.0.1:99999/hook"])
def test_a_bad_port_is_named_and_a_webhooks_fails_nothing(lake, caplog, url):
    lake.change_setting("operations", "webhook_url", url)
    lake.change_setting("portal", "url", url)
    post_failure(Lake(lake.root), "a step", "why")
    assert "`webhook_url`" in caplog.text
    with pytest.raises(GridError, match=r"port.*\[portal\]"):
        Portal(Lake(lake.root)).catalogue()


def silent(link):
    while link.recv(9999):
        pass


def trickling(link):
    link.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
    while True:
        link.sendall(b" ")
        time.sleep(0.05)


@pytest.mark.parametrize("answer", [silent, trickling])
def test_the_catalogue_is_given_up_at_its_deadline_whatever_the_settings(lake, answer):
    lake.change_setting("portal", "timeout_s", 3600)
    with serving(answer) as address:
        lake.change_setting("portal", "url", f"http://{address}")
        with pytest.raises(GridError, match=r"catalogue.*\[portal\]"):
            Portal(Lake(lake.root)).catalogue(deadline_s=0.3)


def test_a_silent_socks_proxy_is_given_up(lake, portal, online):
    lake.change_setting("portal", "timeout_s", 0.1)
    lake.change_setting("portal", "attempts", 1)
    with serving(silent) as address, pytest.raises(GridError, match="proxy did not answer"):
        online.setenv("ALL_PROXY", f"socks5://{address}")
        Portal(Lake(lake.root)).catalogue()
