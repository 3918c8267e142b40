// Routes by the URL's fragment, such as #/runs/12?tab=log.

import { search } from "./api.js";
import { fill } from "./dom.js";
import { empty, failure, loading } from "./states.js";
import { pageHead } from "./widgets.js";

export const href = (route, query) => `#${route}${search(query)}`;
export const go = (route, query) => void (location.hash = href(route, query));
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));

/** Shows in `main` the page whose pattern fits, such as "/runs/:id", until `until` aborts.
 * A page is a plain or async function of {params, query, signal} that returns its content.
 * `signal` aborts when the user leaves the page. Its <h1> names the browser's tab. */
export function route(main, pages, until) {
  const product = document.title.split(" · ").at(-1);
  let visit;
  let shown;

  async function show() {
    visit?.abort();
    visit = new AbortController();
    const signal = AbortSignal.any([visit.signal, until].filter(Boolean));
    const [, place, text] = location.hash.match(/^#?([^?]*)(.*)/s);
    const focused = place === shown && document.activeElement.id;
    if (place !== shown) fill(main, loading());
    let content;
    try {
      const [page, params] = match(pages, place || "/");
      const query = Object.fromEntries(new URLSearchParams(text));
      content = await page({ params, query, signal });
    } catch (error) {
      const title = error.status === 404 ? "Not found" : "Something went wrong";
      content = signal.aborted || [pageHead({ title }), failure(error, show)];
    }
    if (signal.aborted) return;
    fill(main, content);
    document.title = [main.querySelector("h1")?.textContent, product].filter(Boolean).join(" · ");
    if (shown !== undefined) {
      (document.getElementById(focused) ?? main).focus({ preventScroll: true });
      if (place !== shown) scrollTo(0, 0);
    }
    shown = place;
  }

  addEventListener("hashchange", show, { signal: until });
  show();
}

function match(pages, place) {
  for (const [pattern, page] of Object.entries(pages)) {
    const found = place.match(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`);
    if (!found) continue;
    const params = Object.entries(found.groups ?? {}).map(([k, v]) => [k, decodeURIComponent(v)]);
    return [page, Object.fromEntries(params)];
  }
  return [() => [pageHead({ title: "Not found" }), empty("There is no such page")], {}];
}
