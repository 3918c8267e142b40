"""The registrar's rules on a table in memory, and then its agent under failures."""

import asyncio
import base64
import json
import signal
from itertools import permutations
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaProducer

from hooklane.agents.keyring import Keyring
from hooklane.agents.registrar import commands
from hooklane.agents.registrar.commands import AutoDisable, Create, Delete, Patch, Rotate
from hooklane.agents.registrar.journal import last_applied, transact
from hooklane.agents.registrar.ledger import Ledger
from hooklane.agents.signing import new_secret
from hooklane.schemas.endpoint import CREDENTIALS, ENDPOINTS, endpoint_key
from tests.support import deployment as support

DAY = 86_400
FIRST, SECOND, THIRD = (new_secret("hmac") for _ in range(3))
CREATE = Create("c", "ep", {"url": "https://example.com/", "event_types": ["*"]}, FIRST)


class Table(dict):
    keyring = Keyring([b"k" * 32])

    def __init__(self):
        self.log = []

    def scan(self, start, stop):
        return iter(sorted(row for row in self.items() if start <= row[0] < stop))

    def apply(self, *asked, now=1000.0):
        """One transaction, which is offered the whole log again."""
        for command in asked:
            key, value = commands.seal(self.keyring, "admin", [command])
            self.log.append(SimpleNamespace(offset=len(self.log), key=key, value=value))
        ledger = Ledger(self, self.keyring, 100, now)
        transact(ledger, last_applied(self, b"topic"), self.log)
        for key, value in ledger.changes.items():
            self.pop(key, None)
            if value is not None:
                self[key] = value
        return [result for [result] in last_applied(self, b"topic").results.values()]

    @property
    def endpoint(self):
        row = self.get(endpoint_key("c", "ep"))
        return row and ENDPOINTS.decode(row)

    @property
    def secrets(self):
        return CREDENTIALS.decode(self.keyring.open(self.endpoint.sealed, "ep")).secrets


@pytest.fixture
def table():
    (table := Table()).apply(CREATE)
    return table


CHANGES = [
    Patch("c", "ep", {"description": "new"}),
    Rotate("c", "ep", SECOND),
    AutoDisable("c", "ep", 1, "gone"),
]


@pytest.mark.parametrize("order", list(permutations(CHANGES)))
def test_a_patch_a_rotation_and_an_auto_disable_take_effect_in_any_order(table, order):
    table.apply(*order)
    assert (table.endpoint.description, table.endpoint.disabled_reason) == ("new", "gone")
    assert table.secrets == [(SECOND, None), (FIRST, 1000 + DAY)]


def test_what_was_deleted_never_returns(table):
    results = table.apply(Delete("c", "ep"), *CHANGES) + table.apply(*CHANGES)
    assert [result.refusal for result in results] == [None] + ["missing"] * 6
    assert table.endpoint is None


def test_an_auto_disable_misses_a_new_url_a_re_enabled_endpoint_and_a_re_created_id(table):
    for changes in (
        [Patch("c", "ep", {"url": "https://example.com/new"})],
        [Patch("c", "ep", {"disabled": True}), Patch("c", "ep", {"disabled": False})],
        [Delete("c", "ep"), CREATE],
    ):
        late = [AutoDisable("c", "ep", n, "gone") for n in range(table.endpoint.epoch + 1)]
        table.apply(*changes, *late)
        assert table.endpoint.disabled_reason is None


def test_each_replaced_secret_signs_for_its_own_day(table):
    table.apply(Rotate("c", "ep", SECOND), now=2000)
    table.apply(Rotate("c", "ep", THIRD), now=3000)
    assert table.secrets == [(THIRD, None), (SECOND, 3000 + DAY), (FIRST, 2000 + DAY)]
    table.apply(Rotate("c", "ep", FIRST, expires_in=0), now=4000)
    assert table.secrets == [(FIRST, None)]


def test_a_rotation_after_an_expired_one_gives_a_fresh_day(table):
    table.apply(Rotate("c", "ep", SECOND), now=2000)
    [result] = table.apply(Rotate("c", "ep", THIRD), now=5 * DAY)
    assert result.value == 6 * DAY
    assert table.secrets == [(THIRD, None), (SECOND, 6 * DAY)]


def test_masked_values_that_are_sent_back_stay_as_they_were(table):
    url = "https://me:secret@example.com/"
    table.apply(Patch("c", "ep", {"url": url, "headers": {"X-Key": "secret"}}))
    table.apply(Patch("c", "ep", {"url": table.endpoint.url, "headers": {"x-key": "***"}}))
    credentials = CREDENTIALS.decode(table.keyring.open(table.endpoint.sealed, "ep"))
    assert (credentials.url, credentials.headers) == (url, {"x-key": "secret"})


def test_a_sweep_leaves_no_row_of_an_expired_token(table):
    before = set(table)
    table.apply(commands.IssueToken("c", "tok", b"digest", b"link", 2000, False))
    table.apply(commands.RedeemLink(b"link", b"session"), commands.SweepTokens(), now=1999)
    assert any(key.endswith(b"session") for key in table)
    table.apply(commands.SweepTokens(), now=2002)
    assert set(table) <= before


async def test_changes_through_two_workers_and_kafka_at_once_all_take_effect(deployment):
    customer, settings = deployment.customer(), deployment.settings
    here, there = (customer.via(worker) for worker in deployment.workers)
    endpoint_id = (await customer.create_endpoint(mode="pull"))["id"]
    path = f"{support.ENDPOINTS}/{endpoint_id}"
    keyring = Keyring(settings.master_key)

    async def stored():
        key = endpoint_key(customer.customer_id, endpoint_id)
        rows = [
            r.value for r in await deployment.records(settings.topics.endpoints) if r.key == key
        ]
        return ENDPOINTS.decode(rows[-1])

    key, value = commands.auto_disable(keyring, await stored(), "gone")
    async with AIOKafkaProducer(**settings.connection.options()) as producer:
        await producer.send_and_wait(settings.topics.changes.name, b"no change at all", b"\xff")
        await asyncio.gather(
            here.patch(path, {"description": "new"}),
            there.post(f"{path}/rotate_secret", {"secret": SECOND}),
            producer.send_and_wait(settings.topics.changes.name, value, key),
        )
    await here.patch(path, {})
    endpoint = await stored()
    assert (endpoint.description, endpoint.disabled_reason) == ("new", "gone")
    assert CREDENTIALS.decode(keyring.open(endpoint.sealed, endpoint_id)).secrets[0][0] == SECOND


async def test_answered_changes_outlive_the_worker_and_need_their_master_key(deploy):
    deployment = await deploy()
    [worker], customer = deployment.workers, await deployment.customer().with_token()
    deleted, kept = [await customer.create_endpoint(mode="pull") for _ in range(2)]
    await customer.delete(f"{support.ENDPOINTS}/{deleted['id']}")
    await worker.kill()
    worker.wipe()

    new_key = base64.b64encode(b"n" * 32).decode()
    worker.launch(master_key=new_key)
    assert await worker.ended() == 1
    assert "HOOKLANE_MASTER_KEY lacks" in worker.log

    await worker.start(master_key=f"{new_key},{support.MASTER_KEY}")
    assert [endpoint["id"] for endpoint in await customer.list(support.ENDPOINTS)] == [kept["id"]]
    await customer.post(f"{support.ENDPOINTS}/{kept['id']}/rotate_secret")
    assert await worker.stop() == 0


async def test_a_registrar_that_froze_is_replaced_and_undoes_nothing_on_waking(deploy):
    deployment = await deploy(workers=2)
    customer = deployment.customer()
    path = f"{support.ENDPOINTS}/{(await customer.create_endpoint(mode='pull'))['id']}"
    owner, other = registrar_first(deployment)
    owner.signal(signal.SIGSTOP)
    await customer.via(other).patch(path, {"description": "while frozen"})
    owner.signal(signal.SIGCONT)
    await customer.via(owner).patch(path, {"rate_limit": 5})
    for worker in (owner, other):
        endpoint = await customer.via(worker).get(path)
        assert (endpoint["description"], endpoint["rate_limit"]) == ("while frozen", 5)


def registrar_first(deployment):
    """Both workers, the one that last took the registrar over before the other."""

    def took_over_at(worker):
        lines = [
            json.loads(line) for line in worker.log.splitlines() if "registrar_started" in line
        ]
        return lines[-1]["time"] if lines else ""

    return sorted(deployment.workers, key=took_over_at, reverse=True)
