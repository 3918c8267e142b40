// Records of the events topic that could not be used.

import { paged } from "../lists.js";
import { button, dialog } from "../shared/controls.js";
import { h } from "../shared/dom.js";
import { NONE, count, moment, when } from "../shared/format.js";
import { empty, live } from "../shared/states.js";
import { card, code, facts, pageHead, table } from "../shared/widgets.js";

const position = ({ partition, offset }) => (partition === null ? NONE : `${partition}:${offset}`);
const size = (reject) => count(reject.value_bytes, "byte");

/** Control characters show as dots, so that binary records stay readable. */
const visible = (text) => text.replace(/[^\P{Cc}\n]/gu, "·");

const inspect = (reject) =>
  dialog(`Reject ${reject.id}`, (close) => [
    facts(
      ["Reason", reject.reason],
      ["Rejected", moment(reject.rejected_at)],
      ["Partition:offset", position(reject)],
      ["Key", reject.key && h("code", visible(reject.key))],
      ["Size", size(reject)],
    ),
    reject.value && [
      h("h3", "Its first 1,024 bytes, as text and as base64"),
      code("As text", visible(reject.value)),
      code("As base64", reject.value_base64),
    ],
    h(".row", button("Close", () => close())),
  ]);

const COLUMNS = [
  ["Reason", (reject) => reject.reason],
  ["Partition:offset", position, "number"],
  ["Size", size, "number"],
  ["Rejected", (reject) => when(reject.rejected_at), "number"],
  ["Record", (reject) => button("Inspect", () => inspect(reject), "small"), "number"],
];

export function rejectsPage(page) {
  const { api, query, signal } = page;
  const load = () => api.get("/v1/admin/rejects", { limit: 25, cursor: query.cursor });
  const rows = (rejects) => table("Rejects", COLUMNS, rejects);
  const none = () => empty("No rejects", "Every record in the events topic could be read.");
  const about = [
    "Records that could not be used, kept whole. Once the cause is fixed, ",
    h("code", "hooklane rejects retry"),
    " reads them again.",
  ];
  return [
    pageHead({ title: "Rejects", about }),
    card({}, live(load, (rejects) => paged(page, rejects, rows, none()), { signal, every: 15 })),
  ];
}
