// Line charts over time. Chart.js loads after the page, which is usable without it.

import { fill, h } from "./shared/dom.js";
import { failure } from "./shared/states.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");
const TIMES = { second: "HH:mm:ss", minute: "HH:mm", hour: "HH:mm", day: "MMM d" };

const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** `series` maps each line's name to its colour, and `format` writes a value.
 * `.show(times, ...values)` takes a list of values for each line; null leaves a gap. */
export function chart({ title, series, format, max, least = 1, whole, signal }) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  const note = h("p.muted.no-data", { hidden: true }, "Nothing to show yet");
  const area = h(".plot", canvas, note);
  const lines = Object.entries(series);
  const legend = lines.map(([name, tone]) => h(`span.key.${tone}`, name));
  const head = h("figcaption.card-head", h("h3", title), lines.length > 1 && h(".row", legend));
  const element = h("figure.card", head, area);
  let [drawn, latest] = [];

  async function draw() {
    await import("./libraries/chart.js");
    if (signal.aborted) return;
    const [times, ...values] = latest;
    drawn ??= new globalThis.Chart(canvas, { type: "line" });
    drawn.options = options(times, { format, max, least, whole });
    drawn.data.labels = times;
    drawn.data.datasets = lines.map(([name, tone], index) => line(name, tone, values[index]));
    drawn.data.datasets[0].fill = lines.length === 1;
    drawn.update();
  }

  element.show = (times, ...values) => {
    latest = [times, ...values];
    const last = values.map((list) => list.findLast((value) => value !== null));
    const said = lines.map(([name], index) => `${name} ${format(last[index])}`);
    canvas.ariaLabel = `${title} over time. Latest: ${said.join(", ")}`;
    note.hidden = last.some((value) => value !== undefined);
    draw().catch(() => fill(area, failure({ status: 0, message: "Reload the page to try again." })));
  };
  DARK.addEventListener("change", () => latest && element.show(...latest), { signal });
  signal.addEventListener("abort", () => drawn?.destroy());
  return element;
}

function line(label, tone, data) {
  const colour = style(`--${tone}`);
  const alone = ({ dataIndex }) => data[dataIndex - 1] == null && data[dataIndex + 1] == null;
  return {
    label,
    data,
    borderColor: colour,
    backgroundColor: `${colour}18`,
    pointBackgroundColor: colour,
    borderWidth: 2,
    pointRadius: (point) => (alone(point) ? 2.5 : 0),
    cubicInterpolationMode: "monotone",
    clip: false,
  };
}

function options(times, { format, max, least, whole }) {
  const ticks = { color: style("--muted"), font: { family: style("font-family"), size: 11 } };
  const label = (item) => ` ${item.dataset.label}: ${format(item.raw)}`;
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    plugins: { legend: { display: false }, tooltip: { callbacks: { label } } },
    scales: {
      x: {
        type: "time",
        display: times.length > 0,
        min: times[0],
        max: times.at(-1),
        time: { displayFormats: TIMES, tooltipFormat: "MMM d, HH:mm:ss", minUnit: "second" },
        grid: { display: false },
        border: { color: style("--line") },
        ticks: { ...ticks, maxTicksLimit: 5, maxRotation: 0, autoSkipPadding: 16 },
      },
      y: {
        min: 0,
        max,
        suggestedMax: least,
        grid: { color: style("--line"), drawTicks: false },
        border: { display: false },
        ticks: {
          ...ticks,
          padding: 8,
          maxTicksLimit: 5,
          precision: whole ? 0 : undefined,
          callback: (value) => (value ? format(value) : "0"),
        },
      },
    },
  };
}
