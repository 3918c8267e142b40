// One endpoint's settings and secret. A read-only session sees them as text.

import { button, toast } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { moment, number } from "../shared/format.js";
import { reload } from "../shared/router.js";
import { card, facts } from "../shared/widgets.js";
import { remove, rotateSecret, setDisabled, showSecret } from "./actions.js";
import { apiOf, typeTags } from "./endpoints.js";
import { BODIES, MODES, SIGNINGS, endpointForm } from "./form.js";
import { frame } from "./frame.js";

export async function settingsPage(page) {
  const [head, endpoint] = await frame(page, "Settings");
  const created = `Created ${moment(endpoint.created_at)}`;
  const side = [
    signing(page, endpoint),
    card({ title: "Endpoint ID", about: created }, h("code", endpoint.id)),
    page.writable && stopping(page, endpoint),
  ];
  const settings = page.writable ? await editor(page, endpoint) : summary(endpoint);
  return [head, h(".split", card({ title: "Settings" }, settings), h(".stack", side))];
}

const editor = ({ api }, endpoint) =>
  endpointForm(api, endpoint, { action: "Save changes" }, async (fields) => {
    const changed = await api.with({ signal: null }).patch(apiOf(endpoint.id), fields);
    if (changed.secret) await showSecret(changed);
    toast("Changes saved");
    reload();
  });

const summary = (endpoint) =>
  facts(
    ["URL", endpoint.url],
    ["Description", endpoint.description],
    ["Events", typeTags(endpoint.event_types)],
    ["Notices to", endpoint.notify_email],
    ["Mode", MODES[endpoint.mode]],
    ["Body", BODIES[endpoint.body]],
    ["Requests at once", number(endpoint.max_concurrency)],
    ["Requests a second", endpoint.rate_limit ?? "No limit"],
    ["Headers", Object.keys(endpoint.headers).join(", ")],
    ["Filter", endpoint.filter && h("code", JSON.stringify(endpoint.filter))],
  );

const signing = (page, endpoint) =>
  card(
    { title: "Signing secret" },
    h(
      "p.muted",
      `Requests are signed with ${SIGNINGS[endpoint.signing]}, by the Standard Webhooks ` +
        "specification. The secret is shown only when it is made.",
    ),
    endpoint.public_key && facts(["Public key", h("code", endpoint.public_key)]),
    page.writable && h(".row", button("Rotate secret", () => rotateSecret(page, endpoint))),
  );

const stopping = (page, endpoint) =>
  card(
    { title: "Stop sending" },
    h("p.muted", "Disabling can be undone, and keeps deliveries for a replay. Deleting cannot."),
    h(
      ".row",
      endpoint.status === "active" && button("Disable", () => setDisabled(page, endpoint, true)),
      button("Delete", () => remove(page, endpoint), "danger"),
    ),
  );
