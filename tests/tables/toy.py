"""A small app on the foundation. Each source record becomes a row, an output and a view's row."""

import asyncio
from contextlib import suppress

from hooklane.pipeline.ports import LOOPBACK, free_port
from hooklane.schemas.topics import DAY_SECONDS, Topic
from hooklane.tables.app import App, AppConfig
from hooklane.tables.cluster import EARLIEST, LATEST, Cluster
from hooklane.tables.connection import Connection
from hooklane.tables.log import Partition
from hooklane.tables.processor import Processor
from hooklane.tables.producer import Producer
from hooklane.tables.provision import ensure_topics
from hooklane.tables.table import GlobalTable, Table, View
from tests.support.brokers import admin_client
from tests.support.waiting import until


class Collector(Processor):
    """Finishes each record at once, unless a test closes its `gate` or sets `before`."""

    def __init__(self, topic):
        self.topic = topic
        self.claims = {}
        self.seen = []
        self.gate = asyncio.Event()
        self.gate.set()
        self.before = lambda claim, record: None
        self.entered = self.opened = self.cuts = 0
        self.finishes = True

    async def open(self, claim):
        self.opened += 1
        self.claims[claim.partition.partition] = claim

    def close(self, claim):
        self.claims.pop(claim.partition.partition, None)

    async def process(self, fetched):
        self.entered += 1
        await self.gate.wait()
        for claim, batch in fetched:
            for record in batch.records if claim.live else ():
                self.before(claim, record)
                self.take(claim.partition.partition, record)
            if self.finishes:
                claim.done = batch.next

    def take(self, number, record):
        self.seen.append(record.key)

    def cut(self, cut):
        self.cuts += 1


class Copier(Collector):
    def __init__(self, topic, table, output):
        super().__init__(topic)
        self.table, self.output = table, output
        self.pending = []

    async def open(self, claim):
        await self.table.own(claim.partition.partition)
        await super().open(claim)

    def close(self, claim):
        super().close(claim)
        self.table.disown(claim.partition.partition)

    def take(self, number, record):
        super().take(number, record)
        self.table.owned[number].put(record.key, record.value)
        self.pending.append((number, (record.key, record.value)))

    def cut(self, cut):
        super().cut(cut)
        for number, item in self.pending:
            cut.outputs[Partition(self.output.name, number)].append(item)
        self.pending.clear()


class Toy(App):
    def __init__(self, site, config):
        super().__init__(config, site.topic_ids)
        self.rows = Table(self, "rows", site.changelog)
        self.view = View(self, "view", site.output)
        self.shared = GlobalTable(self, "shared", site.shared)
        self.copier = Copier(site.source, self.rows, site.output)
        self.wide = Collector(site.wide)
        self.single = Collector(site.single)
        for processor in (self.copier, self.wide, self.single):
            self.add_processor(processor)
        self._stop = asyncio.Event()

    def launch(self):
        self.serving = asyncio.create_task(self.serve(self._stop.wait()))
        return self

    async def joined(self):
        await until(lambda: self.sources.ready or (self.serving.done() and self.serving.result()))
        return self

    async def finish(self):
        self._stop.set()
        await self.serving

    async def kill(self):
        """End as a process that dies does: no last checkpoint, and no word to the group."""
        if group := getattr(self.sources, "group", None):
            group._coordinator._maybe_leave_group = lambda: asyncio.sleep(0)
        self.serving.cancel()
        await asyncio.gather(self.serving, return_exceptions=True)

    def on_disk(self, number):
        prefix = number.to_bytes(2)
        return {key[2:]: row for key, row in self.rows.disk.scan(prefix + b"a", prefix + b"\xff")}


async def settled(*apps):
    """Wait until the apps are at work in the same generation of their group."""

    def agreed():
        for app in apps:
            assert not app.serving.done(), app.serving.result()
        return (
            all(app.sources.ready and app.sources._flowing.is_set() for app in apps)
            and len({app.sources.group.term[1] for app in apps}) == 1
            and set(apps[0].owners().values()) <= {app.config.url for app in apps}
        )

    await until(agreed)


class Site:
    """One set of topics, the apps on it, and a client that looks on from outside."""

    def __init__(self, address, prefix, folder, partitions=2, wide=3):
        self.connection = Connection((address,))
        self.group, self.folder = prefix, folder
        self.source = Topic(f"{prefix}.source", partitions, DAY_SECONDS)
        self.changelog = Topic(f"{prefix}.changelog", partitions, None)
        self.output = Topic(f"{prefix}.output", partitions, DAY_SECONDS)
        self.wide = Topic(f"{prefix}.wide", wide, DAY_SECONDS, may_grow=True)
        self.single = Topic(f"{prefix}.single", 1, DAY_SECONDS)
        self.shared = Topic(f"{prefix}.shared", 1, None)
        self.topics = [
            self.source,
            self.changelog,
            self.output,
            self.wide,
            self.single,
            self.shared,
        ]
        self.names = [topic.name for topic in self.topics]
        self._ports = {}
        self._apps = []

    async def __aenter__(self):
        await self.provision()
        self.cluster = await Cluster(self.connection, self.names).__aenter__()
        self.writer = Producer(self.connection, self.names)
        await self.writer.start()
        return self

    async def __aexit__(self, *_):
        for app in self._apps:
            with suppress(Exception):
                await app.kill()
        await self.writer.stop()
        await self.cluster.__aexit__()

    async def provision(self):
        self.topic_ids = await ensure_topics(self.connection, self.topics, 1, True)

    def config(self, name, **changes):
        port = self._ports.setdefault(name, free_port())
        fields = {
            "data_dir": self.folder / name,
            "host": LOOPBACK,
            "port": port,
            "url": f"http://{LOOPBACK}:{port}",
            "session_timeout_seconds": 60,
        }
        return AppConfig(self.connection, self.group, self.topics, **fields | changes)

    def app(self, name="a", **changes):
        """The same name gives the same member and data directory again."""
        self._apps.append(Toy(self, self.config(name, **changes)))
        return self._apps[-1]

    async def start(self, name="a", **changes):
        return await self.app(name, **changes).launch().joined()

    async def committed(self, topic, number):
        async with admin_client(self.connection) as admin:
            found = await admin.list_consumer_group_offsets(self.group)
        stored = found.get(Partition(topic.name, number))
        return stored and stored.offset

    async def until_committed(self, topic, number, offset):
        async def reached():
            return await self.committed(topic, number) == offset

        await until(reached)

    async def send(self, topic, number, *keys, value=b"v"):
        await self.writer.write({Partition(topic.name, number): [(key, value) for key in keys]})

    async def keys(self, topic, number):
        partition = Partition(topic.name, number)
        start = await self.cluster.offset(partition, EARLIEST)
        batches = self.cluster.read(partition, start, await self.cluster.offset(partition, LATEST))
        return [record.key async for batch in batches for record in batch.records]
