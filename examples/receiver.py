"""Receive webhooks safely: WEBHOOK_SECRET=whsec_... python receiver.py PORT DATABASE

Needs only `standardwebhooks`. It keeps the newest version of each object, however often and in
whatever order the events come.
"""

import json
import os
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 1 << 20
TABLES = """
    CREATE TABLE IF NOT EXISTS seen (webhook_id TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS objects (id TEXT PRIMARY KEY, version INTEGER, object TEXT);
"""
KEEP_NEWEST = """
    INSERT INTO objects VALUES (?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET version = excluded.version, object = excluded.object
    WHERE excluded.version > objects.version
"""


def apply(database: sqlite3.Connection, webhook_id: str, data: dict[str, Any]) -> str:
    """The id and the effect share a transaction, so a crash keeps both or neither."""
    with database:
        if not database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [webhook_id]).rowcount:
            return "duplicate"
        thing, version = data["object"], data["object_version"]
        if version is None or not isinstance(thing, dict) or "id" not in thing:
            return "ignored"
        changed = database.execute(KEEP_NEWEST, [thing["id"], version, json.dumps(thing)]).rowcount
        return "applied" if changed else "outdated"


def serve(secret: str, port: int, database_path: str) -> None:
    webhook = Webhook(secret)
    with closing(sqlite3.connect(database_path)) as database:
        database.executescript(TABLES)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, text = self.receive()  # A 2xx ends the retries, so it follows the commit.
            self.send_response(status)
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def receive(self) -> tuple[int, str]:
            try:
                length = int(self.headers.get("content-length", 0))
                if not 0 <= length <= MAX_BODY_BYTES:
                    return 413, "too large"
                # Verify the bytes as they came. JSON that was parsed and written again differs.
                event = webhook.verify(self.rfile.read(length), dict(self.headers))
            except (WebhookVerificationError, ValueError):
                return 401, "not verified"
            with closing(sqlite3.connect(database_path)) as database:
                return 200, apply(database, self.headers["webhook-id"], event["data"])

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(os.environ["WEBHOOK_SECRET"], int(sys.argv[1]), sys.argv[2])
