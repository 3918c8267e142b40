"""A worker's reading, as Prometheus metrics. No label takes its value from a user."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from hooklane.agents.metrics.meter import WORST_LANES, Meter, Reading, WorstLane
from hooklane.agents.metrics.tally import BOUNDS, Spread
from hooklane.pipeline.settings import Settings

Values = float | tuple[str, Mapping[str, float]]
"""One value, or a label's name and a value for each of its values."""


class Metrics(Collector):
    def __init__(self, meter: Meter, settings: Settings) -> None:
        self._meter = meter
        self._settings = settings

    def describe(self) -> list[Metric]:
        """Without this, registering would take a reading."""
        return []

    def collect(self) -> Iterator[Metric]:
        reading = self._meter.read()
        yield from _deliveries(reading)
        yield from _sources(reading)
        yield from _lanes(reading)
        yield _gauge("slow_slots_limit", "Slots for slow lanes", self._settings.worker_slots)


def _deliveries(reading: Reading) -> Iterator[Metric]:
    yield _counter("attempts", "Attempts, by their answer", ("outcome", reading.attempts))
    yield _counter("delivered", "Deliveries that succeeded", reading.delivered)
    yield _counter("dead_letters", "Deliveries that died", ("reason", reading.dead))
    yield _counter("rejects", "Unusable records set aside", reading.events["rejected"])
    yield _histogram(
        "first_attempt_delay_seconds",
        "Time from publish to first attempt; held lanes were paused, limited, failing or slow",
        ["lane"],
        {("clear",): reading.clear_delay, ("held",): reading.held_delay},
    )
    about = "Time from publish to the lane, sampled once a fetch"
    yield _histogram("intake_delay_seconds", about, [], {(): reading.intake_delay})


def _sources(reading: Reading) -> Iterator[Metric]:
    topics = reading.topics.items()
    records = {name: lag.records for name, lag in topics}
    stalled = {name: lag.stalled_seconds for name, lag in topics}
    owned = {name: len(lag.partitions) for name, lag in topics}
    yield _gauge("consumer_lag", "Records past the committed offsets", ("topic", records))
    yield _gauge("consumer_stalled_seconds", "Time behind without a commit", ("topic", stalled))
    yield _gauge("partitions", "Partitions that this worker owns", ("topic", owned))
    yield _gauge("ready", "1 while /readyz succeeds", reading.ready)
    yield _gauge("stuck", "1 while /healthz fails", reading.stuck)


def _lanes(reading: Reading) -> Iterator[Metric]:
    worst = [*reading.worst_lanes, *[WorstLane(0, 0)] * WORST_LANES][:WORST_LANES]
    ages = {str(rank): lane.oldest_seconds for rank, lane in enumerate(worst, 1)}
    sizes = {str(rank): lane.backlog for rank, lane in enumerate(worst, 1)}
    yield _gauge("slots_in_use", "Requests in flight", reading.in_flight)
    yield _gauge("slow_slots_in_use", "Requests in flight for slow lanes", reading.slow_slots)
    yield _gauge("open_sockets", "Connections to endpoints", reading.open_sockets)
    yield _gauge("breakers", "Active lanes, by their breaker", ("state", reading.breakers))
    yield _gauge("paused_lanes", "Paused lanes that have a backlog", reading.paused_lanes)
    yield _gauge("backlog", "Unfinished deliveries", reading.backlog)
    yield _gauge("oldest_waiting_seconds", "Age of the oldest unfinished delivery", ages["1"])
    yield _gauge("worst_lane_lag_seconds", "The same in the worst lanes", ("rank", ages))
    yield _gauge("worst_lane_backlog", "The backlog of those lanes", ("rank", sizes))
    yield _gauge("timers", "Timers, by where they wait", ("tier", reading.timers))


def _gauge(name: str, about: str, values: Values) -> Metric:
    return _family(GaugeMetricFamily, name, about, values)


def _counter(name: str, about: str, values: Values) -> Metric:
    return _family(CounterMetricFamily, name, about, values)


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily], name: str, about: str, values: Values
) -> Metric:
    if not isinstance(values, tuple):
        return kind(f"hooklane_{name}", about, value=values)
    label, by_label = values
    family = kind(f"hooklane_{name}", about, labels=[label])
    for text, value in by_label.items():
        family.add_metric([text], value)
    return family


def _histogram(
    name: str, about: str, labels: list[str], spreads: Mapping[tuple[str, ...], Spread]
) -> Metric:
    family = HistogramMetricFamily(f"hooklane_{name}", about, labels=labels)
    for texts, spread in spreads.items():
        buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(spread.counts), strict=True)
        family.add_metric(texts, list(buckets), spread.total_seconds)
    return family
