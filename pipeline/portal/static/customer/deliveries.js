// Lists of deliveries: those of one endpoint, and a search of all.

import { outcome, statusBadge } from "../explain.js";
import { filters, paged, textFilter, utc } from "../lists.js";
import { path } from "../shared/api.js";
import { field, select } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { NONE, number, when } from "../shared/format.js";
import { href } from "../shared/router.js";
import { empty, live } from "../shared/states.js";
import { card, link, pageHead, table, tabs } from "../shared/widgets.js";
import { apiOf, endpointLinks } from "./endpoints.js";
import { frame } from "./frame.js";

const LIMIT = 25;
const STATUSES = {
  "": "All",
  failed: "Failed",
  dead: "Dead",
  retrying: "Retrying",
  pending: "Pending",
  delivered: "Delivered",
};
const KEYS = { event_id: "Event ID", object_id: "Object ID" };
const FILTERS = [
  ["event_id", KEYS.event_id],
  ["object_id", KEYS.object_id],
  ["event_type", "Event type", { placeholder: "invoice.*" }],
  ["from", "From", { type: "datetime-local" }],
  ["to", "To", { type: "datetime-local" }],
];

function deliveryList(page, route, query, none, ...more) {
  const event = (one) => link(page.to(path`/deliveries/${one.id}`), one.event_id);
  const columns = [
    ["Event", event],
    ...more,
    ["Type", (one) => one.event_type, "wide"],
    ["Status", (one) => statusBadge(one.status)],
    ["Last answer", (one) => outcome(one.last_error, one.last_status_code) ?? NONE],
    ["Attempts", (one) => number(one.attempt_count), "number"],
    ["Created", (one) => when(one.created_at), "number"],
  ];
  let newest;

  async function load() {
    // No new rows while one is being picked, as they would push it from under the pointer.
    const held = newest && list.querySelector("tbody:is(:hover, :focus-within)");
    const { cursor } = page.query;
    const to = held ? (Date.parse(newest) + 1) / 1000 : query.to;
    const deliveries = await page.api.get(route, { ...query, to, cursor, limit: LIMIT });
    if (!held) newest = deliveries.data[0]?.created_at;
    return deliveries;
  }

  const rows = (deliveries) => table("Deliveries", columns, deliveries);
  const render = (deliveries) => paged(page, deliveries, rows, none());
  const list = live(load, render, { signal: page.signal, every: 3 });
  return list;
}

export async function deliveriesPage(page) {
  const { here, params, query } = page;
  const { status = "" } = query;
  const given = Object.fromEntries(FILTERS.map(([name]) => [name, query[name]]));
  const narrowed = Object.values(given).some(Boolean);
  const none = () =>
    narrowed || status
      ? empty("No deliveries match", "IDs must match exactly. Try fewer filters.")
      : empty("No deliveries yet", "Each event for this endpoint appears here as it is published.");
  const wanted = { ...given, status, from: utc(query.from), to: utc(query.to) };
  const list = deliveryList(page, `${apiOf(params.id)}/deliveries`, wanted, none);
  const statuses = Object.entries(STATUSES).map(([value, name]) => [
    href(here, { ...given, status: value }),
    name,
    value === status,
  ]);
  const fields = FILTERS.map(([name, label, more]) => field(label, textFilter(name, query, more)));
  const form = filters({ here, action: "Filter", keep: { status }, clear: narrowed }, fields);
  const open = narrowed || matchMedia("(min-width: 761px)").matches;
  const [head] = await frame(page, "Deliveries");
  return [
    head,
    card(
      {},
      h("div", tabs("Status", statuses, "segments")),
      h("details.on-phone", { open }, h("summary", "Filters"), form),
      list,
    ),
  ];
}

export async function searchPage(page) {
  const { here, query } = page;
  const by = Object.hasOwn(KEYS, query.by) ? query.by : "event_id";
  const form = filters(
    { here, action: "Search" },
    field("Find by", select({ id: "filter-by", name: "by" }, KEYS, by)),
    field("Exact ID", textFilter("id", query, { required: true })),
  );
  let results = empty("Look up an event", "Its ID is in the webhook-id header of each request.");
  if (query.id) {
    const linkTo = await endpointLinks(page);
    const none = () => empty("No deliveries match", "The ID must match exactly.");
    const endpoint = ["Endpoint", (one) => linkTo(one.endpoint_id), "wide"];
    results = deliveryList(page, "/v1/deliveries", { [by]: query.id }, none, endpoint);
  }
  const about = "What became of an event, or of an object's events, at all your endpoints.";
  return [pageHead({ title: "Search", about }), card({}, form, results)];
}
