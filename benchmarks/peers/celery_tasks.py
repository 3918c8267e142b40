"""What a Python team would otherwise write: a task for each delivery, acknowledged late."""

import os

import requests
from celery import Celery

from benchmarks.signing import signed_headers

app = Celery(broker=os.environ["BENCH_REDIS"])
app.conf.update(task_acks_late=True, task_ignore_result=True)
session = requests.Session()
session.trust_env = False
session.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=100))
app.conf.broker_transport_options = {"max_connections": 1000}  # Acks come from every greenlet.


@app.task(autoretry_for=(requests.RequestException,), retry_backoff=True)
def deliver(url, event_id, text):
    body = text.encode()
    session.post(url, body, headers=signed_headers(event_id, body), timeout=10).raise_for_status()
