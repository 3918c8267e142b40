// Pausing and replaying, for an endpoint, a customer or everyone.

import { rangeFields, rangeOf, replayList } from "../replays.js";
import { ask, button, field, select, toast } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { count, when } from "../shared/format.js";
import { empty, live } from "../shared/states.js";
import { card, pageHead, table } from "../shared/widgets.js";
import { scopeLink } from "./links.js";

const SCOPES = { customer_id: "A customer", endpoint_id: "An endpoint", everyone: "Everyone" };

function scopeFields() {
  const id = h("input", { name: "id", required: true, pattern: ".*\\S.*" });
  const onchange = (event) => void (id.disabled = event.currentTarget.value === "everyone");
  return h(".pair", field("For", select({ name: "scope", onchange }, SCOPES)), field("ID", id));
}

const scopeOf = ({ scope, id }) => (scope === "everyone" ? {} : { [scope]: id.trim() });

export function controlPage(page) {
  const pauses = pauseList(page);
  const replays = replayList(page, scopeLink, "Customers' own replays are listed here too.");
  const then = (list, act) => async () => (await act(page.api)) && list.refresh();
  return [
    pageHead({ title: "Pause and replay" }),
    card(
      {
        title: "Pauses",
        about: "A pause holds deliveries, and stops the retry, notice and disable clocks.",
        actions: button("Pause deliveries", then(pauses, pause)),
      },
      pauses,
    ),
    card(
      {
        title: "Replays",
        about: "A replay sends past deliveries again, paced and behind new events.",
        actions: button("New replay", then(replays, replay)),
      },
      replays,
    ),
  ];
}

function pauseList({ api, signal }) {
  const resume = ({ customer_id, endpoint_id }) => async () => {
    await api.post("/v1/admin/resume", { customer_id, endpoint_id });
    toast("Resumed");
    await list.refresh();
  };
  const columns = [
    ["For", scopeLink],
    ["Paused", (one) => when(one.since)],
    ["Action", (one) => button("Resume", resume(one), "small"), "number"],
  ];
  const render = (pauses) =>
    pauses.length ? table("Pauses", columns, pauses) : empty("Nothing is paused");
  const list = live(() => api.list("/v1/admin/pauses"), render, { signal, every: 10 });
  return list;
}

function pause(api) {
  const submit = (values) => api.post("/v1/admin/pause", scopeOf(values));
  return ask(
    { title: "Pause deliveries", action: "Pause", submit },
    h("p", "Events are still accepted. Their deliveries wait until you resume."),
    scopeFields(),
  );
}

async function replay(api) {
  const start = (body) => api.post("/v1/admin/replays", body);
  let body;
  const submit = (values) => {
    body = { ...scopeOf(values), ...rangeOf(values) };
    return start({ ...body, dry_run: true });
  };
  const counted = await ask(
    { title: "New replay", action: "Count deliveries", submit },
    h("p", "Nothing is sent until you have seen how many match."),
    scopeFields(),
    rangeFields(),
  );
  if (!counted) return false;
  const many = (n) => count(n, "delivery", "deliveries");
  return ask(
    { title: `Replay ${many(counted.total)}?`, action: "Start replay", submit: () => start(body) },
    h("p", "Endpoints get them again with the same ids. You can cancel on the way."),
    counted.skipped > 0 && h("p", `Left out, as of disabled endpoints: ${many(counted.skipped)}.`),
  );
}
