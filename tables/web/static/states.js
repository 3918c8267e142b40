// What a part of a page shows while it loads, when it has nothing, and when it fails.

import { h, update } from "./dom.js";

export const loading = () => h(".state.loading", { role: "status" }, h("span.spinner"), "Loading…");

export const empty = (title, text, action) =>
  h(".state", h("p.state-title", title), text && h("p", text), action);

/** `tone` is "good", "warn", "bad" or "info", here and elsewhere. */
export const notice = (tone, title, ...body) =>
  h(`.notice.${tone}`, h("p.notice-title", title), body);

export function failure(error, retry, title = "This could not be loaded") {
  if (error.status === undefined) console.error(error);
  const again = retry && error.status !== 404;
  return h(
    "div",
    { role: "alert" },
    notice("bad", title, h("p", error.message), again && h("button", { onclick: retry }, "Try again")),
  );
}

/** Calls `work` now, and `seconds` after each call ends, while the tab is visible. */
export async function repeat(work, seconds, signal) {
  await work();
  while (seconds && !signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    if (!signal.aborted && !document.hidden) await work();
  }
}

/** An element that shows `render(await load())`, anew `every` few seconds and on `.refresh()`.
 * When a refresh fails, the last content stays under a warning. `.ready` awaits the first load. */
export function live(load, render, { signal, every }) {
  const [warning, content] = [h(".stack"), h(".stack", loading())];
  const element = h(".stack", warning, content);
  let [loaded, asked] = [false, 0];

  element.refresh = async () => {
    const turn = ++asked;
    try {
      const value = await load();
      if (turn !== asked || signal.aborted) return;
      update(content, render(value));
      update(warning);
      loaded = true;
    } catch (error) {
      if (turn !== asked || signal.aborted) return;
      const title = loaded ? "This may be out of date" : undefined;
      update(loaded ? warning : content, failure(error, element.refresh, title));
    }
  };
  element.ready = new Promise((resolve) =>
    repeat(() => element.refresh().then(resolve), every, signal),
  );
  return element;
}
