// A run's graph, from left to right.

import { TONES, nodeHref, took } from "./parts.js";
import { h, svg } from "./shared/dom.js";
import { words } from "./shared/format.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [168, 58, 220, 74, 10];
const NAME_CHARACTERS = 16;

/** Each node stands one column after the last of its needs. */
function places(nodes) {
  const [columns, depths] = [[], new Map()];
  const depth = (name) => {
    if (!depths.has(name)) depths.set(name, 1 + Math.max(-1, ...nodes[name].needs.map(depth)));
    return depths.get(name);
  };
  for (const name of Object.keys(nodes)) (columns[depth(name)] ??= []).push(name);
  const rows = Math.max(...columns.map((column) => column.length));
  const at = columns.flatMap((column, x) =>
    column.map((name, y) => {
      const centred = rows > 6 ? y : y + (rows - column.length) / 2;
      return [name, [MARGIN + x * ACROSS, MARGIN + centred * DOWN]];
    }),
  );
  const width = (columns.length - 1) * ACROSS + WIDTH + 2 * MARGIN;
  return { at: new Map(at), width, height: (rows - 1) * DOWN + HEIGHT + 2 * MARGIN };
}

/** One that passes columns runs between their rows, so that it does not seem to end there. */
function edge([fromX, fromY], [toX, toY], taken) {
  const [x, y, end, gap] = [fromX + WIDTH, fromY + HEIGHT / 2, toY + HEIGHT / 2, ACROSS - WIDTH];
  const blocked = taken.some(
    ([a, b]) => fromX < a && a < toX && Math.abs(b - fromY) < DOWN / 2 + 1,
  );
  const lane = blocked ? y + DOWN / 2 : y;
  const bend = (left, from, to) =>
    `C${left + gap / 2} ${from} ${left + gap / 2} ${to} ${left + gap} ${to}`;
  const passing = toX - x > gap ? `${bend(x, y, lane)} H${toX - gap}` : "";
  return svg("path.edge", { d: `M${x} ${y} ${passing} ${bend(toX - gap, lane, end)}` });
}

function box(run, name, [x, y], chosen) {
  const node = run.nodes[name];
  const shown = name.length > NAME_CHARACTERS ? `${name.slice(0, NAME_CHARACTERS - 1)}…` : name;
  const properties = {
    href: nodeHref(run.id, name),
    class: TONES[node.status],
    transform: `translate(${x} ${y})`,
    "aria-label": `${name}: ${node.status}`,
    "aria-current": chosen && "true",
  };
  return svg(
    "a.node",
    properties,
    svg("title", `${name}: ${node.reason || node.status}`),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: 10 }),
    svg("text.name", { x: 14, y: 25 }, shown),
    svg("text.status", { x: 14, y: 44 }, words(node.status), node.started_at && ` · ${took(node)}`),
  );
}

export function graph(run, chosen) {
  const { at, width, height } = places(run.nodes);
  const taken = [...at.values()];
  const edges = [...at].map(([name, to]) =>
    run.nodes[name].needs.map((need) => edge(at.get(need), to, taken)),
  );
  const boxes = [...at].map(([name, place]) => box(run, name, place, name === chosen));
  return h(
    ".graph",
    svg("svg", { width, height, role: "group", "aria-label": "Graph" }, edges, boxes),
  );
}
