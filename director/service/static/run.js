// One run: its graph, one node with its log, and the transitions.

import { graph } from "./graph.js";
import { logCard } from "./log.js";
import { nodeHref, shortCommit, shortRef, status, took } from "./parts.js";
import { path } from "./shared/api.js";
import { ask, button } from "./shared/controls.js";
import { h, update } from "./shared/dom.js";
import { count, duration, moment, when } from "./shared/format.js";
import { href } from "./shared/router.js";
import { live, notice } from "./shared/states.js";
import { card, facts, link, pageHead, table } from "./shared/widgets.js";

const MOST_NAMES = 12;
const TRANSITIONS = 250;

const names = (all) =>
  all.slice(0, MOST_NAMES).join(", ") +
  (all.length > MOST_NAMES ? ` and ${all.length - MOST_NAMES} more` : "");

export async function runPage(api, { params, signal }) {
  const route = path`/v1/runs/${params.id}`;
  const first = await api.get(route);
  const chosen = Object.hasOwn(first.nodes, params.node) ? params.node : mostTelling(first);
  const log = logCard(api, first.id, chosen, signal);
  const transitions = h(".transitions", {
    tabindex: 0,
    role: "group",
    "aria-label": "Transitions",
  });
  const json = api.with({ headers: { Accept: "application/json" } });

  /** One that cannot be taken back asks first. */
  const action = (text, place, warning) => {
    const submit = () => api.post(route + place);
    const work = async () => {
      await (warning
        ? ask({ title: `${text}?`, action: "Go ahead", submit }, h("p", warning))
        : submit());
      await view.refresh();
    };
    return button(text, work, warning && "danger");
  };

  const load = () =>
    Promise.all([api.get(route), json.get(`${route}/transitions`, { limit: TRANSITIONS })]);
  const view = live(
    load,
    ([run, moves]) => {
      log.follow(run.nodes[chosen].attempts);
      update(transitions, transitionTable(moves));
      return [
        head(run, action),
        h(".stack", run.failures.slice(0, 3).map(failureNotice)),
        card({}, graph(run, chosen)),
        nodeCard(run, chosen, action),
      ];
    },
    { signal, every: 1 },
  );
  await view.ready;
  return [view, log, card({ title: "Transitions", about: "Newest first." }, transitions)];
}

function mostTelling({ nodes }) {
  const having = (wanted) => Object.keys(nodes).find((name) => nodes[name].status === wanted);
  return having("failed") ?? having("suspect") ?? having("running") ?? Object.keys(nodes)[0];
}

function head(run, action) {
  const going = ["queued", "running"].includes(run.status);
  const about = [
    link(href(path`/pipelines/${run.pipeline}`), run.pipeline),
    shortRef(run.ref),
    run.commit && shortCommit(run.commit),
    run.message.split("\n")[0].slice(0, 100),
    when(run.created_at),
    run.started_at && took(run),
  ];
  return pageHead({
    title: run.id,
    badge: status(run.status),
    back: [href("/", { pool: run.pool }), "Runs"],
    about: about.filter(Boolean).map((part, index) => [index > 0 && " · ", part]),
    actions: [
      going && action("Pause", "/pause"),
      run.status === "paused" && action("Resume", "/resume"),
      !run.finished_at && action("Cancel run", "/cancel", "Steps that are running will be ended."),
    ],
  });
}

const failureNotice = ({ node, reason, affected, depended_on }) =>
  notice(
    "bad",
    `${node} failed: ${reason}`,
    affected.length > 0 && h("p", `Cancelled because of it: ${names(affected)}.`),
    depended_on.length > 0 && h("p", `It depended on: ${names(depended_on)}.`),
  );

function nodeCard(run, name, action) {
  const node = run.nodes[name];
  const place = path`/nodes/${name}`;
  const actions = [
    ["failed", "cancelled"].includes(node.status) && action("Retry", `${place}/retry`),
    !["succeeded", "skipped"].includes(node.status) &&
      action("Skip", `${place}/skip`, `What needs ${name} will go on without it.`),
    node.started_at &&
      node.finished_at &&
      action(
        "Roll back",
        `${place}/rollback`,
        `${name} and its dependents will be undone, last first.`,
      ),
  ];
  const tests = node.failed_tests.map((test) => h("div", h("code", test)));
  const past = node.past_durations.map(duration).join(", ");
  return card(
    { title: name, actions },
    facts(
      ["Status", [status(node.status), " ", node.reason]],
      [
        "Attempts",
        node.attempts > 0 && `${count(node.attempts, "attempt")}, the last on ${node.executor}`,
      ],
      ["Failed tests", tests.length > 0 && tests],
      ["Published", node.published && h("code", node.published)],
      ["Timeout", duration(node.timeout) + (past && `; past runs took ${past}`)],
    ),
  );
}

const transitionTable = ({ data, next_cursor }) => [
  table(
    "Transitions",
    [
      ["Time", (move) => h("time", { datetime: move.at, title: move.at }, moment(move.at))],
      ["Node", ({ run, node }) => (node ? link(nodeHref(run, node), node) : "The run")],
      ["Became", (move) => status(move.after)],
      ["Why", (move) => move.reason, "wide"],
    ],
    data,
  ),
  next_cursor &&
    h("p.muted", "Older ones: ", h("code", "hooklane director logs RUN --transitions")),
];
