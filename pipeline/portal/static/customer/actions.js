// What a customer does to an endpoint, each in a dialog.

import { cause, outcome, succeeded } from "../explain.js";
import { rangeFields, rangeOf } from "../replays.js";
import { ask, button, copyButton, dialog, field, form, select, toast } from "../shared/controls.js";
import { fill, h } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { go, reload } from "../shared/router.js";
import { notice } from "../shared/states.js";
import { code } from "../shared/widgets.js";
import { apiOf, milliseconds, nameOf } from "./endpoints.js";

const OVERLAPS = {
  86400: "In 24 hours",
  3600: "In 1 hour",
  604800: "In 7 days",
  0: "Now, with every earlier secret",
};

export const showSecret = ({ secret, public_key: publicKey }, more) =>
  dialog("Your signing secret", (close) => [
    h("p", "Copy it now: it is shown only this once. It lets your server verify each request."),
    h(".secret", h("code", secret), copyButton(secret)),
    publicKey && [
      h("p", "With Ed25519, your server needs only the public key:"),
      h(".secret", h("code", publicKey), copyButton(publicKey)),
    ],
    more && h("p.muted", more),
    h(".row", button("I have saved it", () => close(), "primary")),
  ]);

export async function rotateSecret({ api }, endpoint) {
  const [steady, route] = [api.with({ signal: null }), `${apiOf(endpoint.id)}/rotate_secret`];
  let rotated;
  const submit = (values) => (rotated = steady.post(route, { expires_in: +values.expires_in }));
  const overlaps = select({ name: "expires_in" }, OVERLAPS, "86400");
  await ask(
    { title: "Rotate the secret", action: "Rotate", submit },
    h("p", "Requests are signed with both secrets for a while, so you can switch without a gap."),
    field("The old secret ends", overlaps),
  );
  // A dialog that was closed early must not lose a secret that was made all the same.
  const made = await rotated?.catch(() => null);
  if (!made) return;
  await showSecret(made, `The old secret ends on ${moment(made.old_secret_expires_at)}.`);
  if (made.public_key) reload();
}

export async function sendTest({ api }, endpoint) {
  const names = ["hooklane.test", ...(await api.list("/v1/event_types")).map((one) => one.name)];
  const types = select({ name: "event_type" }, Object.fromEntries(names.map((n) => [n, n])));
  const result = h(".stack", { role: "status" });

  async function submit(values) {
    fill(result);
    const attempt = await api.post(`${apiOf(endpoint.id)}/test`, values);
    const said = outcome(attempt.error, attempt.status_code);
    const took = `${said}, after ${milliseconds(attempt.latency_ms)}`;
    fill(
      result,
      succeeded(attempt)
        ? notice("good", `Delivered: ${took}`)
        : notice("bad", `Failed: ${took}`, h("p", cause(said))),
      attempt.response_body && code("Response", attempt.response_body),
    );
  }

  await dialog("Send a test event", (close) =>
    form(
      { action: "Send", submit, cancel: button("Close", () => close()) },
      field("Event type", types, "One signed sample goes to this endpoint alone, with no retry."),
      result,
    ),
  );
}

export async function replay({ api, base }, endpoint) {
  function submit(values) {
    const status = values.status === "all" ? null : values.status;
    return api.post(`${apiOf(endpoint.id)}/replay`, { ...rangeOf(values), status });
  }
  const about = "They are sent again with the same ids, at a gentle pace and behind new events.";
  const options = { title: "Replay deliveries", action: "Start replay", submit };
  if (await ask(options, h("p", about), rangeFields())) go(`${base}/replays`);
}

export async function setDisabled({ api }, endpoint, disabled) {
  const submit = () => api.patch(apiOf(endpoint.id), { disabled });
  const options = { title: "Disable this endpoint?", action: "Disable", kind: "danger", submit };
  const about = "Its waiting and new deliveries are kept as dead, for you to replay later.";
  if (!(await (disabled ? ask(options, h("p", about)) : submit()))) return;
  toast(disabled ? "Endpoint disabled" : "Endpoint enabled");
  reload();
}

export async function remove({ api, base }, endpoint) {
  const submit = () => api.delete(apiOf(endpoint.id));
  const options = { title: "Delete this endpoint?", action: "Delete", kind: "danger", submit };
  const about = `“${nameOf(endpoint)}” loses its backlog and its history. This cannot be undone.`;
  if (!(await ask(options, h("p", about)))) return;
  toast("Endpoint deleted");
  go(`${base}/`);
}
