// The lanes of all workers, largest backlog first.

import { routeOf } from "../customer/endpoints.js";
import { paged } from "../lists.js";
import { h } from "../shared/dom.js";
import { NONE, duration, number } from "../shared/format.js";
import { href } from "../shared/router.js";
import { empty, live, notice } from "../shared/states.js";
import { badge, card, link, pageHead, table, tabs } from "../shared/widgets.js";
import { customerLink, customerRoute } from "./links.js";

function endpoint(lane) {
  const to = href(customerRoute(lane.customer_id) + routeOf(lane.endpoint_id));
  return [link(to, lane.url ?? lane.endpoint_id), h("p.muted", lane.last_error)];
}

function state(lane) {
  if (lane.paused) return badge("info", "Paused");
  if (lane.breaker !== "closed") return badge("bad", "Breaker open");
  return lane.last_error ? badge("warn", "Failing") : badge("good", "Working");
}

const COLUMNS = [
  ["Endpoint", endpoint],
  ["Customer", (lane) => customerLink(lane.customer_id)],
  ["State", state, "wide"],
  ["Backlog", (lane) => number(lane.backlog), "number"],
  ["Oldest", (lane) => (lane.backlog ? duration(lane.oldest_pending_seconds) : NONE), "number"],
  ["In flight", (lane) => number(lane.in_flight), "number"],
  ["Partition", (lane) => h("span", { title: lane.worker }, lane.partition), "number"],
];

export function lanesPage(page) {
  const { api, here, query, signal } = page;
  const { breaker, cursor } = query;
  const none = () =>
    breaker
      ? empty("No breaker is open")
      : empty("Every lane is idle", "A lane appears while it works, has a backlog or fails.");

  function render(lanes) {
    const missing = lanes.missing_partitions.join(", ");
    const why = `The lanes of partitions ${missing} are left out: their worker is away or restoring.`;
    return [
      h(".stack", missing && notice("warn", "This list is incomplete", h("p", why))),
      paged(page, lanes, (rows) => table("Lanes", COLUMNS, rows), none()),
    ];
  }

  const choices = [
    [href(here), "All active", !breaker],
    [href(here, { breaker: "open" }), "Open breakers", Boolean(breaker)],
  ];
  const load = () => api.get("/v1/admin/lanes", { breaker, cursor });
  return [
    pageHead({
      title: "Lanes",
      about: "Each endpoint has a lane of its own. The largest backlogs come first.",
      actions: tabs("Lanes", choices, "segments"),
    }),
    card({}, live(load, render, { signal, every: 5 })),
  ];
}
