"""A loopback server that behaves as NESO's portal does, and a webhook that listens."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SIGNATURE = "X-Amz-Credential=a%2Fb%2Fs3&X-Amz-Signature=c%2Bd%3D&name=a+b;c"


class FakePortal(ThreadingHTTPServer):
    """`faults` are served one after another in place of the next downloads."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.faults, self.requests, self.posts = {}, [], [], []
        self.catalogue_page = None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def publish(self, name, body, last_modified="2026-01-05T10:00:00.123456"):
        self.files[name] = body, last_modified

    @property
    def downloads(self):
        return [path for _, path in self.requests if path.startswith("/signed/")]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._send(200)

    def do_GET(self):
        portal = self.server
        portal.requests.append((time.monotonic(), self.path))
        path, _, query = self.path.partition("?")
        name = path.rpartition("/")[2]
        if path == "/api/3/action/package_show" and query == "id=system-frequency-data":
            resources = [
                {"url": f"{portal.url}/download/{name}", "format": "CSV", "last_modified": modified}
                for name, (_, modified) in portal.files.items()
            ]
            body = json.dumps({"success": True, "result": {"resources": resources[::-1]}})
            self._send(200, portal.catalogue_page or body.encode())
        elif path.startswith("/download/"):
            self._send(302, Location=f"{portal.url}/signed/{name}?{SIGNATURE}")
        elif query != SIGNATURE:
            self._send(403)
        else:
            body, fault = portal.files[name][0], portal.faults.pop(0) if portal.faults else None
            if fault == "cut":
                self._send(200, body[: len(body) // 2], len(body))
            elif fault == "html":
                self._send(200, b"<!DOCTYPE html><html><body>We have moved</body></html>")
            elif fault == "silent":
                time.sleep(0.6)
            elif fault:
                self._send(fault, Retry_After="0")
            else:
                self._send(200, body)
