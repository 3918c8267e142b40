// The way into a customer's pages.

import { field, form } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { go } from "../shared/router.js";
import { card, pageHead } from "../shared/widgets.js";
import { customerRoute } from "./links.js";

export function customersPage() {
  const submit = (values) => go(`${customerRoute(values.customer_id.trim())}/`);
  const id = h("input", { name: "customer_id", required: true, maxlength: 128, pattern: ".*\\S.*" });
  const hint = "The customer_id of their events. The audit trail records your changes as admin.";
  return [
    pageHead({ title: "Customers", about: "See what a customer sees, and act for them." }),
    h(".narrow", card({}, form({ action: "Open", submit }, field("Customer ID", id, hint)))),
  ];
}
