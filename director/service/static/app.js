// Signs in with the admin key, and shows Director's pages.

import { executorsPage, pipelinePage, pipelinesPage, runsPage } from "./lists.js";
import { runPage } from "./run.js";
import { Api } from "./shared/api.js";
import { button } from "./shared/controls.js";
import { route } from "./shared/router.js";
import { askAdminKey, remembered, shell } from "./shared/shell.js";

const NAME = "Director";
const SECTIONS = { "/": "Runs", "/pipelines": "Pipelines", "/executors": "Executors" };
const PAGES = {
  "/": runsPage,
  "/runs/:id": runPage,
  "/runs/:id/:node": runPage,
  "/pipelines": pipelinesPage,
  "/pipelines/:name": pipelinePage,
  "/executors": executorsPage,
};

const memory = remembered("hooklane.director");

async function start() {
  const key = memory.get() ?? (await askAdminKey(NAME, "/v1/pipelines"));
  const visit = new AbortController();
  memory.set(key);

  function signOut() {
    if (visit.signal.aborted) return;
    visit.abort();
    memory.forget();
    document.title = NAME;
    start();
  }

  const api = new Api({ key, onUnauthorized: signOut });
  const aside = button("Sign out", signOut, "small");
  const main = shell({ name: NAME, sections: SECTIONS, aside, signal: visit.signal });
  const pages = Object.entries(PAGES).map(([pattern, page]) => [
    pattern,
    (place) => page(api.with({ signal: place.signal }), place),
  ]);
  route(main, Object.fromEntries(pages), visit.signal);
}

start();
