// Rates and delays, from the change in the workers' counters between two overviews.

const sum = (values) => Object.values(values).reduce((total, value) => total + value, 0);

const COUNTERS = {
  events: (reading) => sum(reading.events),
  delivered: (reading) => reading.delivered,
  failed: (reading) => sum(reading.attempts) - reading.attempts.success,
};

/** A worker counts only if both overviews have it, and it did not restart in between. */
export function change(before, after) {
  const pairs = after.workers.flatMap(({ url, reading }) => {
    const old = before.workers.find((worker) => worker.url === url)?.reading;
    return reading && old?.started_at === reading.started_at ? [[old, reading]] : [];
  });
  const rate = (count) =>
    pairs.length ? sum(pairs.map(([a, b]) => (count(b) - count(a)) / (b.at - a.at))) : null;
  const delays = after.totals.delay.counts.map((_, index) =>
    sum(pairs.map(([a, b]) => b.clear_delay.counts[index] - a.clear_delay.counts[index])),
  );
  const { bounds } = after.totals.delay;
  return {
    ...Object.fromEntries(Object.entries(COUNTERS).map(([name, count]) => [name, rate(count)])),
    at: Date.parse(after.at),
    p50: quantile(bounds, delays, 0.5),
    p99: quantile(bounds, delays, 0.99),
  };
}

/** The bound that it lies under, or else the last. */
function quantile(bounds, counts, share) {
  let left = share * sum(counts);
  return left ? (bounds.find((_, index) => (left -= counts[index]) <= 0) ?? bounds.at(-1)) : null;
}
