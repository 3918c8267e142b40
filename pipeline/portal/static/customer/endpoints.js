// The customer's endpoints, with their health at a glance.

import { healthBadge } from "../explain.js";
import { paged } from "../lists.js";
import { path } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { duration, number, percent } from "../shared/format.js";
import { empty, live } from "../shared/states.js";
import { card, link, pageHead, table } from "../shared/widgets.js";

export const ENDPOINTS = "/v1/webhook_endpoints";
const SHOWN_TYPES = 3;
const LONGEST = 80;

export const apiOf = (id) => ENDPOINTS + path`/${id}`;
export const routeOf = (id) => path`/endpoints/${id}`;
export const milliseconds = (value) => duration(value == null ? null : value / 1000);

/** The settings show it in full. */
function shortened(text) {
  const letters = [...text];
  return letters.length > LONGEST ? `${letters.slice(0, LONGEST - 1).join("")}…` : text;
}

export const nameOf = ({ description, url, id }) => shortened(description.trim() || url || id);
export const addressOf = ({ description, url }) =>
  url ? description.trim() && shortened(url) : "Pull mode: your client polls";

/** Links to the endpoints that ids stand for. */
export async function endpointLinks({ api, to }) {
  const names = new Map((await api.list(ENDPOINTS)).map((one) => [one.id, nameOf(one)]));
  return (id) => link(to(routeOf(id)), names.get(id) ?? id);
}

export const typeTags = (types, most = types.length) =>
  h(
    ".tags",
    types.slice(0, most).map((type) => h("span.tag", type === "*" ? "All events" : type)),
    types.length > most && h("span.muted", `+${types.length - most}`),
  );

export function endpointsPage(page) {
  const { api, query, to, writable, signal } = page;

  async function load() {
    const endpoints = await api.get(ENDPOINTS, { limit: 20, cursor: query.cursor });
    const add = async (one) => {
      one.health = await api.get(`${apiOf(one.id)}/health`).catch(() => null);
    };
    await Promise.all(endpoints.data.map(add));
    return endpoints;
  }

  const name = (one) => [link(to(routeOf(one.id)), nameOf(one)), h("p.muted", addressOf(one))];
  const columns = [
    ["Endpoint", name],
    ["Health", (one) => healthBadge(one, one.health), "wide"],
    ["Events", (one) => typeTags(one.event_types, SHOWN_TYPES), "wide"],
    ["Success, 1 h", (one) => percent(one.health?.success_rate), "number"],
    ["Latency", (one) => milliseconds(one.health?.latency_ms.p50), "number"],
    ["Backlog", (one) => number(one.health?.backlog), "number"],
  ];
  const rows = (endpoints) => table("Endpoints", columns, endpoints);
  const none = () =>
    empty(
      "No endpoints yet",
      "An endpoint is a URL on your server. Each event that it subscribes to is sent there, " +
        "signed, and retried if it fails.",
    );
  return [
    pageHead({
      title: "Endpoints",
      about: "Where your events are sent, and how that is going.",
      actions: writable && h("a.button.primary", { href: to("/new") }, "Add endpoint"),
    }),
    card({}, live(load, (endpoints) => paged(page, endpoints, rows, none()), { signal, every: 5 })),
  ];
}
