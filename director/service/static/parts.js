// What several pages show.

import { path } from "./shared/api.js";
import { h } from "./shared/dom.js";
import { NONE, duration, words } from "./shared/format.js";
import { href } from "./shared/router.js";
import { badge, link } from "./shared/widgets.js";

export const TONES = {
  succeeded: "good",
  ready: "good",
  running: "info",
  failed: "bad",
  suspect: "warn",
  paused: "warn",
  overloaded: "warn",
};

export const status = (name) => badge(TONES[name], words(name));
export const shortRef = (ref) => ref?.replace(/^refs\/(heads|tags)\//, "") ?? NONE;
export const shortCommit = (commit) => (commit ? h("code", commit.slice(0, 10)) : NONE);
export const runLink = (id) => link(href(path`/runs/${id}`), id);
export const nodeHref = (id, node) => href(path`/runs/${id}/${node}`);

/** Of a run or a node, so far. */
export function took({ started_at, finished_at }) {
  if (!started_at) return NONE;
  const end = finished_at ? Date.parse(finished_at) : Date.now();
  return duration(Math.max(0, end - Date.parse(started_at)) / 1000);
}
