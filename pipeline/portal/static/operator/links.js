import { routeOf } from "../customer/endpoints.js";
import { path } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { href } from "../shared/router.js";
import { link } from "../shared/widgets.js";

export const customerRoute = (id) => path`/customers/${id}`;
export const customerLink = (id) => link(href(`${customerRoute(id)}/`), id);

/** An endpoint, a customer or everyone. */
export function scopeLink({ customer_id: customer, endpoint_id: endpoint }) {
  if (!endpoint) return customer ? customerLink(customer) : "Everyone";
  return [link(href(customerRoute(customer) + routeOf(endpoint)), endpoint), h("p.muted", customer)];
}
