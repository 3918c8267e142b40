// Asking for a replay and watching it, for customers and operators alike.

import { localTime, paged, utc } from "./lists.js";
import { path } from "./shared/api.js";
import { button, field, select } from "./shared/controls.js";
import { h } from "./shared/dom.js";
import { count, moment, number, when, words } from "./shared/format.js";
import { empty, live } from "./shared/states.js";
import { badge, table } from "./shared/widgets.js";

const DAY_MS = 86_400_000;
const MINUTE_MS = 60_000;
const TONES = { running: "info", completed: "good" };
const CHOICES = { dead: "Dead", failed: "Dead and retrying", delivered: "Delivered", all: "All" };

const time = (name, at) =>
  h("input", { name, type: "datetime-local", required: true, value: localTime(at) });

export const rangeFields = () => [
  h(
    ".pair",
    field("From", time("from", Date.now() - DAY_MS)),
    field("To", time("to", Date.now() + MINUTE_MS)),
  ),
  h(
    ".pair",
    field("Deliveries", select({ name: "status" }, CHOICES)),
    field("Event types", h("input", { name: "event_types", placeholder: "All, or invoice.*, …" })),
  ),
];

export function rangeOf(values) {
  const types = values.event_types.split(",").map((name) => name.trim()).filter(Boolean);
  const { from, to, status } = values;
  return { from: utc(from), to: utc(to), status, event_types: types.length ? types : null };
}

function progress({ status, total, sent, skipped }) {
  if (total === null) return status === "running" ? "Counting…" : "Nothing sent";
  return [
    total > 0 && h("progress", { max: total, value: sent, "aria-label": "Queued" }),
    h("p.muted", total ? `${number(sent)} of ${number(total)} queued` : "Nothing matched"),
    skipped > 0 && h("p.muted", `${count(skipped, "delivery", "deliveries")} skipped: disabled`),
  ];
}

function selection(replay) {
  const statuses = replay.statuses.length === 4 ? "all" : replay.statuses.join(" and ");
  const types = replay.event_types.join(", ");
  const from = Date.parse(replay.from) ? moment(replay.from) : "The start";
  return [
    `${words(statuses)} deliveries`,
    types !== "*" && ` of ${types}`,
    h("p.muted", `${from} to ${replay.to ? moment(replay.to) : "the end"}`),
  ];
}

/** `scope` shows whose deliveries a replay is of. */
export function replayList(page, scope, none) {
  const { api, query, writable, signal } = page;
  const cancel = (replay) => async () => {
    await api.delete(path`/v1/replays/${replay.id}`);
    await list.refresh();
  };
  const status = (replay) =>
    h(
      ".row",
      badge(TONES[replay.status], words(replay.status)),
      writable && replay.status === "running" && button("Cancel", cancel(replay), "small"),
    );
  const columns = [
    ["For", scope],
    ["Selection", selection, "wide"],
    ["Progress", progress, "wide"],
    ["Status", status],
    ["Started", (replay) => when(replay.created_at), "number"],
  ];
  const rows = (replays) => table("Replays", columns, replays);
  const list = live(
    () => api.get("/v1/replays", { limit: 20, cursor: query.cursor }),
    (replays) => paged(page, replays, rows, empty("No replays yet", none)),
    { signal, every: 2 },
  );
  return list;
}
