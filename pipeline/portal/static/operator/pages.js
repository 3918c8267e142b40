// The operator's pages, and each customer's as the admin key sees them.

import { customerPages, withContext } from "../customer/pages.js";
import { h } from "../shared/dom.js";
import { href } from "../shared/router.js";
import { link } from "../shared/widgets.js";
import { controlPage } from "./control.js";
import { customersPage } from "./customers.js";
import { lanesPage } from "./lanes.js";
import { customerRoute } from "./links.js";
import { overviewPage } from "./overview.js";
import { rejectsPage } from "./rejects.js";
import { tablesPage } from "./tables.js";

const PAGES = [
  ["/", "Overview", overviewPage],
  ["/lanes", "Lanes", lanesPage],
  ["/control", "Pause and replay", controlPage],
  ["/rejects", "Rejects", rejectsPage],
  ["/tables", "Tables", tablesPage],
  ["/customers", "Customers", customersPage],
];

export const OPERATOR_SECTIONS = Object.fromEntries(PAGES.map(([route, name]) => [route, name]));

export function operatorPages(api) {
  function asCustomer({ customer }) {
    const base = customerRoute(customer);
    const banner = h(
      "nav.row.acting",
      { "aria-label": "Customer" },
      h("span", "Acting for ", h("strong", customer)),
      link(href(`${base}/`), "Endpoints"),
      link(href(`${base}/search`), "Search"),
      link(href(`${base}/replays`), "Replays"),
    );
    const headers = { "Hooklane-Customer": customer };
    return { api: api.with({ headers }), base, banner, writable: true };
  }

  const asOperator = () => ({ api, writable: true });
  return {
    ...Object.fromEntries(PAGES.map(([route, , show]) => [route, withContext(show, asOperator)])),
    ...customerPages("/customers/:customer", asCustomer),
  };
}
