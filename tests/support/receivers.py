"""Running a receiver program, and sending it webhooks that an outside library has signed."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection

from standardwebhooks import Webhook

SECRET = "whsec_" + "A" * 32
OTHER_SECRET = "whsec_" + "B" * 32


class ReceiverProgram:
    def __init__(self, process):
        self.next_line = process.stdout.readline
        self.port = int(self.next_line().rpartition(":")[2])

    def post(self, webhook_id, body, *, secret=SECRET, age_seconds=0):
        """Returns the status and text of the answer."""
        timestamp = int(time.time()) - age_seconds
        moment = datetime.fromtimestamp(timestamp, UTC)
        headers = {
            "webhook-id": webhook_id,
            "webhook-timestamp": str(timestamp),
            "webhook-signature": Webhook(secret).sign(webhook_id, moment, body.decode()),
        }
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/hooks", body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()


@contextmanager
def receiver_program(*python_arguments):
    """The program takes its secret from WEBHOOK_SECRET, and first prints its URL."""
    env = os.environ | {"WEBHOOK_SECRET": SECRET, "TTY_COMPATIBLE": "0"}
    command = [sys.executable, *python_arguments]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield ReceiverProgram(process)
        finally:
            process.kill()
