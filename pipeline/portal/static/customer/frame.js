// What every page of one endpoint shares: its name, its state in words, and its tabs.

import { endpointNotice, healthBadge } from "../explain.js";
import { button } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { live } from "../shared/states.js";
import { pageHead, tabs } from "../shared/widgets.js";
import { replay, sendTest, setDisabled } from "./actions.js";
import { addressOf, apiOf, nameOf, routeOf } from "./endpoints.js";

const TABS = { "": "Overview", "/deliveries": "Deliveries", "/settings": "Settings" };

/** Resolves to the frame and the endpoint. `below(health)` adds content that is kept as fresh as
 * the frame; `health` is null while it cannot be had. */
export async function frame(page, tab, below = () => null) {
  const { api, params, to, writable, signal } = page;
  const read = () =>
    Promise.all([api.get(apiOf(params.id)), api.get(`${apiOf(params.id)}/health`).catch(() => null)]);
  const first = await read();
  const unused = [first];

  function render([endpoint, health]) {
    const enable = () => setDisabled(page, endpoint, false);
    const actions = writable &&
      endpoint.status === "active" && [
        endpoint.url && button("Send test event", () => sendTest(page, endpoint)),
        button("Replay", () => replay(page, endpoint)),
      ];
    const items = Object.entries(TABS).map(([route, name]) => [
      to(routeOf(endpoint.id) + route),
      name,
      name === tab,
    ]);
    return [
      pageHead({
        back: [to("/"), "Endpoints"],
        title: nameOf(endpoint),
        badge: healthBadge(endpoint, health),
        about: addressOf(endpoint),
        actions,
      }),
      tabs("Endpoint", items),
      h(".stack", endpointNotice(endpoint, health, writable && button("Enable endpoint", enable))),
      below(health),
    ];
  }

  const head = live(() => unused.pop() ?? read(), render, { signal, every: 3 });
  await head.ready;
  return [head, first[0]];
}
