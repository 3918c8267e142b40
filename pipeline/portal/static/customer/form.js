// Creating and editing an endpoint.

import { parseJson } from "../shared/api.js";
import { field, form, select } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { go } from "../shared/router.js";
import { empty } from "../shared/states.js";
import { card, pageHead } from "../shared/widgets.js";
import { showSecret } from "./actions.js";
import { ENDPOINTS, routeOf } from "./endpoints.js";
import { eventTypePicker } from "./picker.js";

export const MODES = {
  push: "Push: one request for each event",
  ordered: "Ordered: each object's events in turn",
  batch: "Batch: up to 100 events a request",
  pull: "Pull: your client polls",
};
export const BODIES = { envelope: "Envelope: id, type and object", raw: "Raw: the object alone" };
export const SIGNINGS = { hmac: "HMAC-SHA256", ed25519: "Ed25519" };
const BLANK = { event_types: ["*"], headers: {} };

export async function newEndpointPage({ api, base, to, writable }) {
  const head = pageHead({ back: [to("/"), "Endpoints"], title: "Add an endpoint" });
  if (!writable) return [head, card({}, empty("This session is read-only"))];

  async function save(fields) {
    // The secret comes only once, so the call goes on even if the page is left.
    const endpoint = await api.with({ signal: null }).post(ENDPOINTS, fields);
    await showSecret(endpoint);
    go(base + routeOf(endpoint.id));
  }
  const cancel = h("a.button", { href: to("/") }, "Cancel");
  const options = { action: "Create endpoint", cancel };
  return [head, h(".narrow", card({}, await endpointForm(api, BLANK, options, save)))];
}

/** `save` gets the API's fields. For a stored endpoint these are only the ones that were edited,
 * so that a change made elsewhere meanwhile stays. */
export async function endpointForm(api, endpoint, options, save) {
  const picker = eventTypePicker(await api.list("/v1/event_types"), endpoint.event_types);
  const input = (name, more) => h("input", { name, value: endpoint[name], ...more });
  const menu = (name, choices, more) => select({ name, ...more }, choices, endpoint[name]);
  const area = (name, text, placeholder) =>
    h("textarea", { name, rows: 3, placeholder, spellcheck: "false" }, text);

  const url = input("url", { inputmode: "url", placeholder: "https://example.com/webhooks" });
  const urlField = field("URL", url, "Each event is sent here as a POST.");
  const mode = menu("mode", MODES, { onchange: followMode });
  function followMode() {
    urlField.hidden = mode.value === "pull";
    url.required = !urlField.hidden;
  }
  followMode();

  const headers = Object.entries(endpoint.headers).map((header) => header.join(": "));
  const filter = endpoint.filter && JSON.stringify(endpoint.filter);
  const concurrency = input("max_concurrency", { type: "number", min: 1, placeholder: "Default" });
  const rate = input("rate_limit", { type: "number", min: 0, step: "any", placeholder: "No limit" });
  const advanced = h(
    ".stack",
    h(".pair", field("Mode", mode), field("Body", menu("body", BODIES))),
    h(".pair", field("Requests at once", concurrency), field("Requests a second", rate)),
    field(
      "Headers",
      area("headers", headers.join("\n"), "Authorization: Bearer …"),
      "One on each line. A saved value shows as ***, and stays unless you replace it.",
    ),
    field(
      "Filter",
      area("filter", filter, '{"/currency": ["eur", "usd"]}'),
      "JSON pointers into the event's object, each with the values that it must have.",
    ),
    field("Signing", menu("signing", SIGNINGS), endpoint.id && "A change rotates the secret."),
  );

  const read = () => fieldsOf(Object.fromEntries(new FormData(element)), picker.chosen());
  const edited = ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]);
  const element = form(
    { ...options, submit: () => save(Object.fromEntries(Object.entries(read()).filter(edited))) },
    urlField,
    field("Description", input("description", { maxlength: 1024, placeholder: "Optional" })),
    picker,
    field(
      "Email for notices",
      input("notify_email", { type: "email", placeholder: "Optional" }),
      "Hears when the endpoint keeps failing, recovers or is disabled.",
    ),
    h("details", h("summary", "Advanced"), advanced),
  );
  const before = endpoint.id ? read() : {};
  return element;
}

const fieldsOf = (values, eventTypes) => ({
  url: values.mode === "pull" ? null : values.url.trim(),
  description: values.description.trim(),
  event_types: eventTypes,
  notify_email: values.notify_email || null,
  mode: values.mode,
  body: values.body,
  max_concurrency: values.max_concurrency ? +values.max_concurrency : undefined,
  rate_limit: values.rate_limit ? +values.rate_limit : null,
  headers: headersOf(values.headers),
  filter: filterOf(values.filter),
  signing: values.signing,
});

function headersOf(text) {
  const headers = new Map();
  for (const [index, line] of text.split(/\r?\n/).entries()) {
    if (!line.trim()) continue;
    const [, name, value] = line.match(/^\s*([^:\s]+)\s*:(.*)/s) ?? [];
    if (!name) throw new Error(`headers: line ${index + 1} should read like Name: value.`);
    if (headers.has(name)) throw new Error(`headers: ${name} is given twice.`);
    headers.set(name, value.trim());
  }
  return Object.fromEntries(headers);
}

function filterOf(text) {
  try {
    return text.trim() ? parseJson(text) : null;
  } catch {
    throw new Error('filter: this is not JSON. Write it like {"/currency": ["eur"]}.');
  }
}
