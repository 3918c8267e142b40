// A customer's pages. Each gets what the router gives, and:
//   api       calls as this customer, until the page is left
//   writable  false for a read-only token
//   here      the page's own route
//   base      what starts every route, and `to(route, query)`, which makes an href with it

import { href } from "../shared/router.js";
import { deliveriesPage, searchPage } from "./deliveries.js";
import { deliveryPage } from "./delivery.js";
import { endpointsPage } from "./endpoints.js";
import { newEndpointPage } from "./form.js";
import { overviewPage } from "./overview.js";
import { replaysPage } from "./replays.js";
import { settingsPage } from "./settings.js";

const PAGES = {
  "/": endpointsPage,
  "/new": newEndpointPage,
  "/endpoints/:id": overviewPage,
  "/endpoints/:id/deliveries": deliveriesPage,
  "/endpoints/:id/settings": settingsPage,
  "/deliveries/:id": deliveryPage,
  "/search": searchPage,
  "/replays": replaysPage,
};

export function withContext(show, contextOf) {
  return async (visit) => {
    const { api, base = "", banner, ...context } = contextOf(visit.params);
    const content = await show({
      ...visit,
      ...context,
      api: api.with({ signal: visit.signal }),
      base,
      here: location.hash.slice(1).split("?")[0] || "/",
      to: (route, query) => href(base + route, query),
    });
    return [banner, content];
  };
}

export const customerPages = (prefix, contextOf) =>
  Object.fromEntries(
    Object.entries(PAGES).map(([route, show]) => [prefix + route, withContext(show, contextOf)]),
  );
