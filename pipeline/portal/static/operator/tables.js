// What the workers' tables hold under a key.

import { filters, textFilter } from "../lists.js";
import { path } from "../shared/api.js";
import { field, select } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { live } from "../shared/states.js";
import { card, code, pageHead, table } from "../shared/widgets.js";

const COLUMNS = [
  ["Table", (one) => one.name],
  ["Key", (one) => words(one.key), "wide"],
  ["Topic", (one) => h("code", one.topic), "wide"],
  ["Partitions", (one) => one.partitions, "number"],
];

export async function tablesPage({ api, here, query, signal }) {
  const tables = await api.list("/v1/admin/tables");
  const names = Object.fromEntries(tables.map(({ name }) => [name, name]));
  const form = filters(
    { here, action: "Look up" },
    field("Table", select({ id: "filter-table", name: "table" }, names, query.table)),
    field("Key", textFilter("key", query, { required: true })),
  );
  const load = () => api.get(path`/v1/admin/tables/${query.table}/${query.key}`);
  const render = (entry) => [
    h("p.muted", `As ${entry.worker} holds it.`),
    code("Value", JSON.stringify(entry.value, null, 2)),
  ];
  return [
    pageHead({ title: "Tables", about: "The workers' state, with secrets masked." }),
    card({ title: "Look up a key" }, form, query.key && live(load, render, { signal })),
    card({ title: "All tables" }, table("Tables", COLUMNS, tables)),
  ];
}
