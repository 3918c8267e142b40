// One endpoint's figures, charts and recent errors.

import { chart } from "../charts.js";
import { outcome } from "../explain.js";
import { path } from "../shared/api.js";
import { h, update } from "../shared/dom.js";
import { count, duration, number, percent, when } from "../shared/format.js";
import { href } from "../shared/router.js";
import { empty, live } from "../shared/states.js";
import { card, link, stats, table, tabs } from "../shared/widgets.js";
import { apiOf, milliseconds, routeOf } from "./endpoints.js";
import { frame } from "./frame.js";

const PERIODS = { hour: "Hour", day: "Day", week: "Week" };
const SHOWN_ERRORS = 5;
const LEAST_BUCKETS = 10;

export async function overviewPage(page) {
  const errors = h(".stack");
  const [head, endpoint] = await frame(page, "Overview", (health) => {
    update(errors, health && recentErrors(page, health.recent_errors));
    return health ? figures(health) : empty("Its health cannot be read just now", "Trying again…");
  });
  return [head, history(page, endpoint), errors];
}

const figures = ({ latency_ms: latency, ...health }) =>
  stats(
    ["Success rate", percent(health.success_rate), `${count(health.attempts, "attempt")} in 1 h`],
    ["Median latency", milliseconds(latency.p50), `99th percentile ${milliseconds(latency.p99)}`],
    [
      "Backlog",
      number(health.backlog),
      health.backlog ? `Oldest ${duration(health.oldest_pending_seconds)}` : "Nothing waits",
    ],
    ["In flight", number(health.in_flight), "Requests open now"],
  );

function history({ api, query, here, signal }, endpoint) {
  const period = Object.hasOwn(PERIODS, query.period) ? query.period : "hour";
  const plot = (title, series, format, more) => chart({ title, series, format, signal, ...more });
  const success = plot("Success rate", { Success: "info" }, percent, { max: 1 });
  const latency = plot("Latency", { p50: "info", p99: "warn" }, milliseconds, { least: 10 });
  const backlog = plot("Backlog", { Waiting: "info" }, number, { whole: true });

  function show({ buckets: all }) {
    const since = all.filter((bucket) => Date.parse(bucket.at) > Date.parse(endpoint.created_at));
    const buckets = all.slice(-Math.max(since.length + 1, LEAST_BUCKETS));
    const times = buckets.map((bucket) => Date.parse(bucket.at));
    const each = (pick) => buckets.map(pick);
    success.show(times, each((bucket) => bucket.success_rate));
    latency.show(times, ...["p50", "p99"].map((rank) => each((bucket) => bucket.latency_ms[rank])));
    backlog.show(times, each((bucket) => bucket.backlog));
  }

  const choices = Object.entries(PERIODS).map(([value, name]) => [
    href(here, { period: value }),
    name,
    value === period,
  ]);
  const load = () => api.get(`${apiOf(endpoint.id)}/stats`, { period });
  return [
    h(".card-head", h("h2", "Over time"), tabs("Period", choices, "segments")),
    h(".columns", success, latency, backlog),
    h(".quiet", live(load, show, { signal, every: 10 })),
  ];
}

function recentErrors({ params, to }, errors) {
  const columns = [
    ["Event", (one) => link(to(path`/deliveries/${one.delivery_id}`), one.event_id)],
    ["Error", (one) => outcome(one.error), "wide"],
    ["When", (one) => when(one.at), "number"],
  ];
  const failed = to(`${routeOf(params.id)}/deliveries`, { status: "failed" });
  return card(
    { title: "Recent errors", actions: link(failed, "All failed deliveries") },
    errors.length
      ? table("Recent errors", columns, errors.slice(0, SHOWN_ERRORS))
      : h("p.muted", "No attempt has failed in the last day."),
  );
}
