// Chooses event types: all, some of the catalogue's, or names and patterns of one's own.

import { field } from "../shared/controls.js";
import { h } from "../shared/dom.js";

const SEARCH_FROM = 9;

const choice = (input, name, about) =>
  h("label.choice", input, h("span", name, about && h("span.muted", about)));

/** The element's `.chosen()` gives the list for the API. */
export function eventTypePicker(catalogue, chosen) {
  const all = chosen.includes("*");
  const radio = (checked) => h("input", { type: "radio", name: "scope", checked });
  const [every, some] = [radio(all), radio(!all)];

  const known = catalogue.map((type) => type.name);
  const names = [...new Set([...chosen.filter((name) => name !== "*"), ...known])];
  const boxes = names.map((value) =>
    h("input", { type: "checkbox", value, checked: chosen.includes(value) }),
  );
  const about = new Map(catalogue.map((type) => [type.name, type.description]));
  const rows = boxes.map((box) => choice(box, box.value, about.get(box.value)));

  function narrow({ currentTarget: { value } }) {
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(value.toLowerCase());
  }

  const others = h("input", { name: "event_types", placeholder: "order.*, user.created" });
  const details = h(
    ".stack.picked",
    { hidden: all },
    rows.length >= SEARCH_FROM && field("Find a type", h("input", { type: "search", oninput: narrow })),
    rows.length > 0 && h(".choices", rows),
    field(
      rows.length ? "More event types" : "Event types",
      others,
      "With commas between. A name that ends in .* also covers types that are added later.",
    ),
  );
  const element = h(
    "fieldset",
    { onchange: () => void (details.hidden = every.checked) },
    h("legend", "Events to send"),
    choice(every, "All events"),
    choice(some, "Only some events"),
    details,
  );

  element.chosen = () => {
    if (every.checked) return ["*"];
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    const typed = others.value.split(",").map((name) => name.trim());
    const types = [...new Set([...ticked, ...typed].filter(Boolean))];
    if (!types.length) throw new Error("event_types: choose at least one, or all events.");
    return types;
  };
  return element;
}
