// Lists that come a page at a time, and the filters above them. Both live in the address.

import { h } from "./shared/dom.js";
import { go, href } from "./shared/router.js";
import { empty } from "./shared/states.js";

/** `rows` of a page, or `none`, with links to the other pages. */
export function paged({ here, query }, page, rows, none) {
  const step = (text, cursor) =>
    h("a.button.small", { href: href(here, { ...query, cursor }) }, text);
  const steps = [
    query.cursor && step("First page", null),
    page.next_cursor && step("Next page", page.next_cursor),
  ].filter(Boolean);
  const nothing = page.next_cursor ? empty("Nothing so far", "The next page looks further.") : none;
  return [
    page.data.length ? rows(page.data) : nothing,
    steps.length > 0 && h("nav.row.pager", { "aria-label": "Pages" }, steps),
  ];
}

/** A form whose values become the query, beside those to `keep`. Give its controls ids, and the
 * focus stays on them. */
export function filters({ here, action, keep, clear }, ...fields) {
  function onsubmit(event) {
    event.preventDefault();
    const values = [...new FormData(event.currentTarget)].map(([k, v]) => [k, v.trim()]);
    go(here, { ...keep, ...Object.fromEntries(values) });
  }
  const reset = clear && h("a.button", { href: href(here, keep) }, "Clear");
  const buttons = h(".row", h("button", { id: "filter" }, action), reset);
  return h("form.filters", { role: "search", onsubmit }, fields, buttons);
}

export const textFilter = (name, query, properties) =>
  h("input", { id: `filter-${name}`, name, value: query[name], spellcheck: "false", ...properties });

/** The value of a datetime-local input as the API takes it. */
export const utc = (local) => (Date.parse(local) ? new Date(local).toISOString() : local || null);

export function localTime(milliseconds) {
  const offset = new Date(milliseconds).getTimezoneOffset() * 60_000;
  return new Date(milliseconds - offset).toISOString().slice(0, 16);
}
