// One delivery: how it stands, its attempts and its payload.

import { deliveryNotice, outcome, statusBadge, succeeded } from "../explain.js";
import { indented } from "../json.js";
import { path } from "../shared/api.js";
import { button, copyButton, toast } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { live } from "../shared/states.js";
import { card, code, facts, link, pageHead } from "../shared/widgets.js";
import { apiOf, milliseconds, nameOf, routeOf } from "./endpoints.js";

export async function deliveryPage({ api, params, to, writable, signal }) {
  const route = path`/v1/deliveries/${params.id}`;
  const first = await api.get(route);
  const endpoint = await api.get(apiOf(first.endpoint_id));
  const unused = [first];

  async function retry() {
    await api.post(`${route}/retry`);
    toast("Retry requested");
    await view.refresh();
  }

  const details = (delivery) =>
    facts(
      ["Endpoint", link(to(routeOf(endpoint.id)), nameOf(endpoint))],
      ["Object ID", delivery.object_id && h("code", delivery.object_id)],
      ["Created", moment(delivery.created_at)],
      ["Delivered", delivery.delivered_at && moment(delivery.delivered_at)],
      ["Delivery ID", h("code", delivery.id)],
    );
  const retriable = (delivery) =>
    writable && endpoint.status === "active" && !delivery.payload_expired;
  const render = (delivery) => [
    pageHead({
      back: [to(`${routeOf(endpoint.id)}/deliveries`), "Deliveries"],
      title: delivery.event_id,
      badge: statusBadge(delivery.status),
      about: delivery.event_type,
      actions:
        retriable(delivery) &&
        (delivery.status === "delivered"
          ? button("Send again", retry)
          : button("Retry now", retry, "primary")),
    }),
    h(".stack", deliveryNotice(delivery)),
    h(
      ".columns.top",
      card({ title: "Attempts" }, timeline(delivery)),
      h(".stack", payload(delivery.object_text), card({ title: "Details" }, details(delivery))),
    ),
  ];
  const view = live(() => unused.pop() ?? api.get(route), render, { signal, every: 2 });
  await view.ready;
  return view;
}

const payload = (text) =>
  card(
    { title: "Payload", about: "The event's object.", actions: text !== null && copyButton(text) },
    text === null ? h("p.muted", "It is past retention.") : code("Payload", indented(text)),
  );

function timeline({ attempts, attempt_count: made }) {
  const missing = made - attempts.length;
  const items = attempts.toReversed().map((attempt) =>
    h(
      `li.${succeeded(attempt) ? "good" : "bad"}`,
      h("p.outcome", outcome(attempt.error, attempt.status_code)),
      h("p.muted", `${moment(attempt.at)} · ${milliseconds(attempt.latency_ms)}`),
      attempt.response_body && code("Response", attempt.response_body),
    ),
  );
  return [
    items.length > 0 && h("ol.timeline", { reversed: true }, items),
    made === 0 && h("p.muted", "No request has been made."),
    missing > 0 && h("p.muted", `The details of ${missing} more are no longer kept.`),
  ];
}
