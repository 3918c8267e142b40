// The whole service at a glance.

import { chart } from "../charts.js";
import { h, update } from "../shared/dom.js";
import { NONE, count, duration, number, when } from "../shared/format.js";
import { href } from "../shared/router.js";
import { live, notice } from "../shared/states.js";
import { badge, card, link, pageHead, stats, table } from "../shared/widgets.js";
import { change } from "./rates.js";

const EVERY_SECONDS = 2;
const SMOOTH_MS = 11_000;
const KEPT_MS = 600_000;

// Workers keep counters and no past, so the charts hold what this tab has seen.
let overviews = [];
let samples = [];

function record(overview) {
  const now = Date.parse(overview.at);
  const previous = overviews.at(-1);
  overviews = overviews.filter((one) => Date.parse(one.at) > now - SMOOTH_MS);
  samples = samples.filter((sample) => sample.at > now - KEPT_MS);
  if (previous && !overviews.length && samples.length) samples.push({ at: now });
  else if (overviews.length) samples.push(change(overviews[0], overview));
  overviews.push(overview);
}

export function overviewPage({ api, signal }) {
  const throughput = chart({
    title: "Throughput, a second",
    series: { Events: "info", Delivered: "good", Failed: "bad" },
    format: number,
    signal,
  });
  const delay = chart({
    title: "Delay to the first attempt",
    series: { p50: "info", p99: "warn" },
    format: duration,
    least: 0.1,
    signal,
  });
  const below = h(".stack");

  function render(overview) {
    record(overview);
    const each = (name) => samples.map((sample) => sample[name] ?? null);
    throughput.show(...["at", "events", "delivered", "failed"].map(each));
    delay.show(...["at", "p50", "p99"].map(each));
    const { workers, totals } = overview;
    update(below, workerCard(workers), h(".columns.top", tierCard(totals), lagCard(totals)));
    return [h(".stack", warnings(overview)), figures(totals, samples.at(-1) ?? {})];
  }

  const about = "Live. The charts start when this page opens, and keep ten minutes.";
  return [
    pageHead({ title: "Overview", about }),
    live(() => api.get("/v1/admin/overview"), render, { signal, every: EVERY_SECONDS }),
    h(".columns", throughput, delay),
    below,
  ];
}

function warnings({ workers, pauses }) {
  const silent = workers.filter((worker) => !worker.reading).length;
  const everyone = pauses.some((pause) => !pause.customer_id && !pause.endpoint_id);
  const paused = everyone ? "All deliveries are paused" : `${count(pauses.length, "pause")} in force`;
  const partial = h("p", "The figures below cover only the workers that answered.");
  return [
    silent > 0 && notice("bad", `${count(silent, "worker")} did not answer`, partial),
    pauses.length > 0 && notice("info", paused, h("p", link(href("/control"), "See the pauses"))),
  ];
}

function figures({ backlog, breakers, oldest_waiting_seconds: oldest, in_flight: open }, latest) {
  const broken = number((breakers.open ?? 0) + (breakers.half_open ?? 0));
  const waited = backlog ? `Oldest ${duration(oldest)}` : "Nothing waits";
  return stats(
    ["Events a second", number(latest.events), "Read from Kafka"],
    ["Delivered a second", number(latest.delivered), `${number(latest.failed)} failing`],
    ["Delay, p99", latest.p99 ? `≤ ${duration(latest.p99)}` : NONE, "In healthy lanes"],
    ["In flight", number(open), "Requests open now"],
    ["Backlog", link(href("/lanes"), number(backlog)), waited],
    ["Open breakers", link(href("/lanes", { breaker: "open" }), broken), "Endpoints down"],
  );
}

function state({ reading }) {
  if (!reading) return badge("bad", "No answer");
  if (reading.stuck) return badge("bad", "Stuck");
  return reading.ready ? badge("good", "Ready") : badge("warn", "Catching up");
}

/** [0, 1, 2, 5] reads "0–2, 5". */
function ranges(numbers) {
  const has = new Set(numbers);
  const ends = numbers.filter((n) => !has.has(n + 1));
  const starts = numbers.filter((n) => !has.has(n - 1));
  return starts.map((n, index) => (n === ends[index] ? n : `${n}–${ends[index]}`)).join(", ");
}

function workerCard(workers) {
  const started = ({ reading }) => when(reading && new Date(reading.started_at * 1000).toJSON());
  const columns = [
    ["Worker", (worker) => worker.url],
    ["State", state],
    ["Partitions", ({ partitions: own }) => own.length && `${own.length} (no. ${ranges(own)})`],
    ["In flight", (worker) => number(worker.reading?.in_flight), "number"],
    ["Backlog", (worker) => number(worker.reading?.backlog), "number"],
    ["Sockets", (worker) => number(worker.reading?.open_sockets), "number"],
    ["Started", started, "number"],
  ];
  return card({ title: "Workers" }, table("Workers", columns, workers));
}

const countsCard = (head, names, counts) =>
  card(
    head,
    h(
      "dl.counts",
      Object.entries(counts).map(([name, n]) => h("div", h("dt", names(name)), h("dd", number(n)))),
    ),
  );

const tierCard = ({ timers }) =>
  countsCard(
    { title: "Delay tiers", about: "Timers that will wake a lane for a retry or a probe." },
    (tier) => (tier === "memory" ? "In memory" : `${tier} tier`),
    timers,
  );

const lagCard = ({ lag }) =>
  countsCard({ title: "Lag", about: "Records past each topic's committed offsets." }, String, lag);
