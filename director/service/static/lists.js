// The pages that are tables: runs, pipelines, triggers and executors.

import { nodeHref, runLink, shortCommit, shortRef, status, took } from "./parts.js";
import { path } from "./shared/api.js";
import { ask, button, field } from "./shared/controls.js";
import { h } from "./shared/dom.js";
import { NONE, number, when, words } from "./shared/format.js";
import { go, href } from "./shared/router.js";
import { empty, live } from "./shared/states.js";
import { card, facts, link, pageHead, table, tabs } from "./shared/widgets.js";

const EVERY_SECONDS = 2;
const STATUSES = ["", "queued", "running", "paused", "succeeded", "failed", "cancelled"];

const pipelineLink = (name) => link(href(path`/pipelines/${name}`), name);

const RUN_COLUMNS = [
  ["Run", (run) => runLink(run.id), "tight"],
  ["Status", (run) => status(run.status)],
  ["Pipeline", (run) => pipelineLink(run.pipeline)],
  ["Ref", (run) => shortRef(run.ref)],
  ["Commit", (run) => shortCommit(run.commit), "tight"],
  ["Trigger", (run) => words(run.trigger), "tight"],
  ["Created", (run) => when(run.created_at)],
  ["Took", took, "number"],
];

/** A table of one page that keeps itself fresh, with a link to the next page. */
function listing(api, { query, signal }, { here, route, filter, label, columns, none }) {
  const render = ({ data, next_cursor: cursor }) => [
    data.length ? table(label, columns, data) : none,
    cursor &&
      h(".row", h("a.button.small", { href: href(here, { ...query, cursor }) }, "Next page")),
  ];
  const load = () => api.get(route, { ...filter, cursor: query.cursor });
  return live(load, render, { signal, every: EVERY_SECONDS });
}

/** The chosen pool, and links to the others if there are any. */
async function choosePool(api, here, query) {
  const used = (await api.list("/v1/pipelines")).map((pipeline) => pipeline.pool);
  const pool = query.pool ?? (used.includes("default") ? "default" : (used[0] ?? "default"));
  const pools = [...new Set([...used, pool])].sort();
  const items = pools.map((name) => [href(here, { pool: name }), name, name === pool]);
  return [pool, pools.length > 1 && [h("span.muted", "Pool"), tabs("Pools", items, "segments")]];
}

export async function runsPage(api, place) {
  const [pool, actions] = await choosePool(api, "/", place.query);
  const chosen = place.query.status ?? "";
  const items = STATUSES.map((s) => [
    href("/", { pool, status: s }),
    words(s || "all"),
    s === chosen,
  ]);
  const runs = listing(api, place, {
    here: "/",
    route: "/v1/runs",
    filter: { pool, status: chosen },
    label: "Runs",
    columns: RUN_COLUMNS,
    none: empty("No runs", "A push, a schedule or a pipeline's Start button starts one."),
  });
  return [
    pageHead({ title: "Runs", actions }),
    card({}, h("div", tabs("Status", items, "segments")), runs),
  ];
}

export function pipelinesPage(api, place) {
  const pipelines = listing(api, place, {
    here: "/pipelines",
    route: "/v1/pipelines",
    label: "Pipelines",
    columns: [
      ["Name", (pipeline) => pipelineLink(pipeline.name)],
      ["Version", (pipeline) => pipeline.version],
      ["Pool", (pipeline) => pipeline.pool],
      ["Repository", (pipeline) => pipeline.repository ?? NONE, "wide"],
      ["Changed", (pipeline) => when(pipeline.updated_at)],
    ],
    none: empty("No pipelines", ["Add one with ", h("code", "hooklane director put FILE"), "."]),
  });
  return [pageHead({ title: "Pipelines" }), card({}, pipelines)];
}

export async function pipelinePage(api, place) {
  const here = path`/pipelines/${place.params.name}`;
  const pipeline = await api.get(`/v1${here}`);

  async function startRun() {
    const submit = ({ ref }) => api.post(`/v1${here}/runs`, { ref: ref.trim() || null });
    const ref = field(
      "Ref",
      h("input", { name: "ref" }),
      "A branch or a tag; empty for the usual one.",
    );
    const started = await ask({ title: "Start a run", action: "Start", submit }, ref);
    if (started) go(path`/runs/${started.id}`);
  }

  const triggers = listing(api, place, {
    here,
    route: `/v1${here}/triggers`,
    label: "Triggers",
    columns: [
      ["When", (trigger) => when(trigger.at)],
      ["Kind", (trigger) => words(trigger.kind), "tight"],
      ["Ref", (trigger) => shortRef(trigger.ref)],
      ["Commit", (trigger) => shortCommit(trigger.commit), "tight"],
      ["Result", (trigger) => (trigger.run ? runLink(trigger.run) : trigger.reason), "wide"],
    ],
    none: empty("No triggers yet"),
  });
  const actions = button("Start a run", startRun, "primary");
  const about = facts(
    ["Repository", pipeline.repository],
    ["Webhook URL", h("code", pipeline.hook_url)],
    ["Webhook secret", pipeline.has_hook_secret ? "Set" : "Not set, so webhooks are refused"],
    ["Secrets", pipeline.secrets.join(", ")],
    ["Forge", pipeline.forge],
  );
  return [
    pageHead({ title: pipeline.name, back: ["#/pipelines", "Pipelines"], actions }),
    card({}, about),
    card({ title: "Triggers", about: "Each with why it did or did not start a run." }, triggers),
  ];
}

export async function executorsPage(api, place) {
  const [pool, actions] = await choosePool(api, "/executors", place.query);
  const share = (key, unit, name) => (executor) =>
    `${number(executor.used[key] / unit)} of ${number(executor.capacity[key] / unit)}${name}`;
  const nodes = ({ running }) =>
    running.length
      ? running.map(({ run, node }) => h("div", link(nodeHref(run, node), `${run} ${node}`)))
      : NONE;
  const executors = listing(api, place, {
    here: "/executors",
    route: "/v1/executors",
    filter: { pool },
    label: "Executors",
    columns: [
      ["Name", (executor) => executor.name],
      [
        "Status",
        ({ status: name, overload }) => [status(name), overload && h("p.muted", overload)],
      ],
      ["Cores", share("millicores", 1000, ""), "tight"],
      ["Memory", share("memory_bytes", 2 ** 30, " GiB"), "tight"],
      ["Running", nodes, "wide"],
      ["Last heard", (executor) => when(executor.last_seen_at)],
    ],
    none: empty("No executors", [
      "Run ",
      h("code", "hooklane director executor"),
      " on a build machine.",
    ]),
  });
  return [pageHead({ title: "Executors", actions }), card({}, executors)];
}
