import json
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from grid_pipeline.alerts import announce
from grid_pipeline.orchestration import failures


class Hook(ThreadingHTTPServer):
    """A webhook on loopback. It takes posts while `status` is 200, and quotes their path if not."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}/hooks/s3cr3t-token"
        self.status, self.delay_s, self.tries, self.posts = 200, 0, 0, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A client that has given up has closed its socket."""

    @property
    def events(self):
        return [post["event"] for post in self.posts]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        hook, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        hook.tries += 1
        time.sleep(hook.delay_s)
        if hook.status == 200:
            hook.posts.append(json.loads(body))
        self.send_response(hook.status)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(f"No room at {self.path}".encode())


@pytest.fixture
def chat():
    with Hook() as server:
        yield server
        server.shutdown()


@pytest.fixture
def hook(lake):
    with Hook() as server:
        lake.change_setting("operations", "webhook_url", f"http://{server.address}")
        yield server
        server.shutdown()


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on by some seconds."""
    ahead_s, real = [0], time.time

    class Clock(datetime):
        @classmethod
        def now(cls, tz=UTC):
            return datetime.fromtimestamp(time.time(), tz)

    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead_s))
    for module in (announce, failures):
        monkeypatch.setattr(module, "datetime", Clock)
    return ahead_s.append
