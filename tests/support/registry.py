"""A loopback schema registry with just the calls that serializers and Hooklane make."""

import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Registry:
    """Use as a context manager. It runs in a thread, so blocking clients can call it too.

    Set `failure` to a status to answer everything with it, and `credentials` to
    "user:password" to demand them. `requests` lists the paths asked for.
    """

    def __init__(self, port=0, tls=None):
        self.failure = None
        self.credentials = None
        self.requests = []
        self._schemas = []
        self._subjects = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, subject="events-value", **fields):
        """Returns the schema's id. `fields` are such as `references` and `schemaType`."""
        entry = {"schema": schema, **fields}
        if entry not in self._schemas:
            self._schemas.append(entry)
        versions = self._subjects.setdefault(subject, [])
        if entry not in versions:
            versions.append(entry)
        return self._schemas.index(entry) + 1

    def answer(self, path, authorization, body):
        self.requests.append(path)
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": "Failing as told"}
        if self.credentials and authorization != _basic(self.credentials):
            return 401, {"error_code": 401, "message": "Unauthorized"}
        match [unquote(part) for part in path.strip("/").split("/")]:
            case ["subjects", subject, "versions"] if body:
                return 200, {"id": self.register(**{**body, "subject": subject}), **body}
            case ["subjects", subject, "versions", number]:
                entries = self._subjects.get(subject, [])
            case ["schemas", "ids", number]:
                entries = self._schemas
            case _:
                return 404, {"error_code": 404, "message": "Not found"}
        if 0 < int(number) <= len(entries):
            return 200, entries[int(number) - 1]
        return 404, {"error_code": 40403, "message": "Schema not found"}


def _basic(credentials):
    return "Basic " + b64encode(credentials.encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, document = self.server.registry.answer(
            urlsplit(self.path).path, self.headers["Authorization"], body and json.loads(body)
        )
        answer = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
