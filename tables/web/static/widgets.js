// The parts that pages are made of.

import { h } from "./dom.js";

export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const link = (href, ...text) => h("a", { href }, text);

/** `back` is [href, text]. */
export const pageHead = ({ title, badge, about, back, actions }) =>
  h(
    ".page-head",
    h(
      ".page-name",
      back && h("a.back", { href: back[0] }, back[1]),
      h(".row", h("h1", title), badge),
      about && h("p.muted", about),
    ),
    actions && h(".row", actions),
  );

export const card = ({ title, about, actions }, ...body) =>
  h(
    "section.card",
    title &&
      h(".card-head", h("div", h("h2", title), about && h("p.muted", about)), h(".row", actions)),
    body,
  );

/** Each is [label, value, note]. */
export const stats = (...items) =>
  h(
    "dl.stats",
    items.map(([label, value, note]) =>
      h("div", h("dt", label), h("dd.figure", value), note && h("dd.muted", note)),
    ),
  );

/** Each is [label, value], and is left out without a value. */
export const facts = (...items) =>
  h(
    "dl.facts",
    items
      .filter(([, value]) => value != null && value !== false && value !== "")
      .map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );

/** A column is [heading, cell of a row, class]. On a phone each row becomes a block. */
export const table = (label, columns, rows) =>
  h(
    "table",
    { "aria-label": label },
    h("thead", h("tr", columns.map(([name, , kind]) => h("th", { scope: "col", class: kind }, name)))),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          columns.map(([name, cell, kind]) =>
            h("td", { class: kind, "data-label": name }, h("div", cell(row))),
          ),
        ),
      ),
    ),
  );

/** Each is [href, text, whether it is the current one]. */
export const tabs = (label, items, kind = "tabs") =>
  h(
    "nav",
    { class: kind, "aria-label": label },
    items.map(([href, text, current], index) => {
      const id = `${label.replaceAll(" ", "-")}-${index}`; // The router keeps the focus by it.
      return h("a", { id, href, "aria-current": current && "page" }, text);
    }),
  );

export const code = (label, text) =>
  h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
