// States and errors, in plain words.

import { h } from "./shared/dom.js";
import { count, moment, when } from "./shared/format.js";
import { notice } from "./shared/states.js";
import { badge } from "./shared/widgets.js";

const STATUSES = {
  pending: ["info", "Pending"],
  retrying: ["warn", "Retrying"],
  delivered: ["good", "Delivered"],
  dead: ["bad", "Dead"],
};

const NOT_SENT = {
  endpoint_disabled: "Endpoint disabled",
  retry_window_ended: "Retry window ended",
  payload_expired: "Payload expired",
};

/** The first that fits an error's text explains it. */
const CAUSES = [
  [/^endpoint_disabled/, "The endpoint was disabled before this was delivered."],
  [/^retry_window_ended/, "It was not delivered before its retry window ended."],
  [/^payload_expired/, "The event is past retention, so there is nothing left to send."],
  [/^HTTP 3/, "Your server redirected. Redirects are not followed, so use the final URL."],
  [/^HTTP 40[13]/, "Your server refused the credentials. Check the signing secret and headers."],
  [/^HTTP 40[45]/, "Your server takes no POST at this URL. Check its path."],
  [/^HTTP 408/, "Your server gave up waiting for the request."],
  [/^HTTP 410/, "Your server said that the endpoint is gone, which disables it."],
  [/^HTTP 413/, "The request is larger than your server accepts."],
  [/^HTTP 429/, "Your server asked for fewer requests, so deliveries slow down."],
  [/^HTTP 4/, "Your server refused this request. Its response may say why."],
  [/^HTTP 5/, "Your server had an error. Its response or its log may say why."],
  [/^timeout waiting for an answer/, "Your server was too slow. Answer first, then do the work."],
  [/DNS/, "The URL's host name could not be looked up. Check its spelling and its DNS records."],
  [/TLS/, "No secure connection could be made. Check the certificate and its chain."],
  [/^blocked address/, "The URL must use HTTPS and lead to a public address."],
  [/connect/, "The connection failed. Check that your server is up and no firewall is in the way."],
];

const DISABLED = {
  manual: "It was switched off by hand.",
  gone: "Your server answered 410 Gone, which asks us to stop sending.",
  failing: "Every attempt failed for too long.",
};

export const statusBadge = (status) => badge(...STATUSES[status]);
export const cause = (error) => CAUSES.find(([pattern]) => pattern.test(error))?.[1];
export const succeeded = (attempt) => attempt.status_code >= 200 && attempt.status_code < 300;
export const outcome = (error, statusCode) =>
  NOT_SENT[error] ?? error ?? (statusCode && `HTTP ${statusCode}`);

/** One failure among successes is not enough, or a flaky endpoint's page would flicker. */
const isFailing = (health) =>
  health.failing_since && (health.consecutive_failures >= 5 || !health.success_rate);

export function healthBadge(endpoint, health) {
  if (endpoint.status === "disabled") return badge(null, "Disabled");
  if (endpoint.paused) return badge("info", "Paused");
  if (!health) return badge(null, "Unknown");
  if (health.breaker !== "closed") return badge("bad", "Breaker open");
  if (isFailing(health)) return badge("warn", "Failing");
  if (health.success_rate === null) return badge(null, health.backlog ? "Waiting" : "Idle");
  return health.success_rate < 0.95 ? badge("warn", "Some failures") : badge("good", "Healthy");
}

/** Why an endpoint gets less than it should, and what happens next. */
export function endpointNotice(endpoint, health, enableButton) {
  if (endpoint.status === "disabled") {
    const why = DISABLED[endpoint.disabled_reason] ?? `The reason: ${endpoint.disabled_reason}.`;
    const next =
      "It gets no requests, and its deliveries are kept as dead. " +
      "Once it is enabled, a replay of the dead ones brings back what it missed.";
    return notice("warn", "This endpoint is disabled", h("p", why), h("p", next), enableButton);
  }
  if (endpoint.paused) {
    const next = "Deliveries wait, use up no attempts, and go out when the pause ends.";
    return notice("info", "The operator has paused deliveries", h("p", next));
  }
  if (!health || (health.breaker === "closed" && !isFailing(health))) return null;
  const latest = `The latest error: ${health.last_error}. ${cause(health.last_error) ?? ""}`;
  const limit =
    health.disable_at && ` Without a success by ${moment(health.disable_at)}, it is disabled.`;
  if (health.breaker === "closed") {
    const next = ["Deliveries are retried, with longer and longer waits.", limit];
    return notice("warn", "This endpoint is failing", h("p", latest), h("p", next));
  }
  const ahead = new Date(health.next_probe_at) > Date.now();
  return notice(
    "bad",
    "The breaker is open, so deliveries wait",
    h("p", `${count(health.consecutive_failures, "attempt")} in a row failed. ${latest}`),
    h(
      "p",
      "Waiting deliveries use up no attempts. One goes out as a probe ",
      ahead ? when(health.next_probe_at) : "as soon as it can",
      ". Once a probe gets through, the rest follow at a gentle pace.",
      limit,
    ),
  );
}

export function deliveryNotice({ status, last_error: error, next_attempt_at: next }) {
  if (status === "delivered") return null;
  if (status === "pending") {
    return notice("info", "Not attempted yet", h("p", "It waits for its turn at the endpoint."));
  }
  const why = cause(error) && h("p", cause(error));
  if (status === "dead") {
    const end = h("p", "No more attempts are made, unless it is retried or replayed.");
    return notice("bad", `Not delivered: ${outcome(error)}`, why, end);
  }
  const held = "goes out as soon as the endpoint's breaker, limits and backlog allow";
  const due = new Date(next) > Date.now() ? ["is due ", when(next)] : held;
  const title = `Not delivered yet: ${outcome(error)}`;
  return notice("warn", title, why, h("p", "The next attempt ", due, "."));
}
