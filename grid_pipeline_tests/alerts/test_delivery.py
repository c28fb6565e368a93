"""Failures, refusals and services. Every socket here is on loopback."""

import json
import os
from types import SimpleNamespace

import pytest
import requests

from grid_pipeline.alerts import send as sending
from grid_pipeline.alerts.announce import announce
from grid_pipeline.lake.layout import Lake
from grid_pipeline.orchestration.failures import post_failure, post_recovery

CHATS = {
    "https://discord.com/api/webhooks/1234/s3cr3t": "content",
    "https://chat.googleapis.com/v1/spaces/AAA/messages?key=s3cr3t&token=abc": "text",
    "https://hooks.slack.com/services/T1/B2/s3cr3t": "attachments",
    "https://prod-1.uksouth.logic.azure.com/workflows/ab/triggers/manual/paths/invoke?sig=s3cr3t": (
        "attachments"
    ),
}


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def mocked(monkeypatch):
    """The bodies that Apprise would have sent. Neither it nor our client opens a socket."""
    bodies = []

    def take(_, request, **options):
        bodies.append(json.loads(request.body))
        return SimpleNamespace(status_code=200, headers={}, content=b"ok", text="ok")

    monkeypatch.setattr(requests.Session, "send", take)
    monkeypatch.delattr(sending, "client")
    return bodies


def fail(lake, why="why"):
    post_failure(Lake(lake.root), "a step", why)


def test_a_failure_is_told_again_only_if_it_changes_or_lasts_and_then_closes(lake, hook, wait):
    for why in ("this", "this", "that"):
        fail(lake, why)
    wait(90_000)
    fail(lake, "that")
    for what in ("another step", "a step", "a step"):
        post_recovery(Lake(lake.root), what)
    assert [(post["event"], post["text"]) for post in hook.posts] == [
        ("run_failed", "a step failed: this"),
        *2 * [("run_failed", "a step failed: that")],
        ("alert_closed", "Closed: a step works again."),
    ]


def test_a_refusal_says_why_backs_off_and_holds_up_no_other_address(lake, hook, chat, wait, caplog):
    lake.change_setting("alerts", "send_to", [f"json://{chat.address}"])
    hook.status = 400
    fail(lake, "first")
    fail(lake, "second")
    for _ in range(20):
        wait(30)
        (line,) = announce(Lake(lake.root))
    assert line.startswith("2 alerts not sent to `webhook_url` under [operations]: it answered 400")
    assert "No room at" in line
    assert "s3cr3t" not in line + caplog.text + (lake.root / "alerts/ledger.json").read_text()
    assert 3 < hook.tries < 8
    hook.status = 200
    wait(900)
    assert announce(Lake(lake.root)) == []
    texts = ["a step failed: first", "a step failed: second"]
    assert [post["text"] for post in hook.posts] == texts
    assert [post["message"] for post in chat.posts] == texts


def test_a_mended_address_gets_what_was_refused_at_once(lake, chat):
    lake.change_setting("alerts", "send_to", ["nonesuch://s3cr3t"])
    fail(lake)
    assert announce(Lake(lake.root)) == [
        "1 alert not sent to address 1 of `send_to` under [alerts]: it is not a valid address."
    ]
    lake.change_setting("alerts", "send_to", [f"http://{chat.address}"])
    announce(Lake(lake.root))
    assert chat.events == ["run_failed"]


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_a_silent_server_is_given_up(chat, monkeypatch, scheme):
    monkeypatch.setattr(sending, "DEADLINE_S", 0.2)
    chat.delay_s = 2
    assert "did not answer" in sending.send(f"{scheme}://{chat.address}", {"text": "Hello"})


@pytest.mark.parametrize("status", [307, 403])
def test_apprise_says_why_and_offline_follows_no_redirect(chat, status):
    chat.status = status
    assert str(status) in sending.send(f"json://{chat.address}", {"text": "Hello"})
    assert chat.tries == 1


@pytest.mark.parametrize(("address", "field"), CHATS.items())
def test_a_chat_services_own_address_gets_its_own_format(mocked, monkeypatch, address, field):
    monkeypatch.delenv("GRID_OFFLINE")
    assert sending.send(address, {"event": "site_silent", "text": "Silent site @everyone"}) is None
    (body,) = mocked
    assert "Silent site" in json.dumps(body[field])
    assert "event" not in body
    assert "@everyone" not in json.dumps(body)


@pytest.mark.parametrize("address", [*CHATS, "discord://localhost/abc", "json://chat.invalid/a"])
def test_offline_apprise_contacts_nobody(mocked, address):
    assert "GRID_OFFLINE is set" in sending.send(address, {"text": "Hello"})
    assert mocked == []


def test_offline_apprise_uses_no_proxy(mocked, chat, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{chat.server_port}")
    assert "proxy" in sending.send(f"json://{chat.address}", {"text": "Hello"})
    assert mocked == []


def test_a_failure_is_heard_of_though_the_disk_is_full(lake, hook, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Lake, "write_json", full)
    fail(lake)
    assert hook.events == ["run_failed"]
