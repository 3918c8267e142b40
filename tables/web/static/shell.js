// The frame around every page, and signing in.

import { Api } from "./api.js";
import { field, form } from "./controls.js";
import { fill, h, update } from "./dom.js";
import { card, tabs } from "./widgets.js";

const ICON = new URL("icon.svg", import.meta.url);

/** Replaces the document's content, and returns its <main>. `sections` maps a route to its name;
 * the one that starts the present route most fully is marked, until `signal` aborts. */
export function shell({ name, sections = {}, aside, signal }) {
  const [main, menu] = [h("main.stack", { tabindex: -1 }), h(".menu")];
  const routes = Object.keys(sections);

  function mark() {
    const place = location.hash.slice(1) || "/";
    const fitting = routes.filter((route) => place.startsWith(route));
    const current = fitting.sort((a, b) => b.length - a.length)[0];
    const items = routes.map((route) => [`#${route}`, sections[route], route === current]);
    update(menu, routes.length > 0 && tabs("Sections", items));
  }

  mark();
  if (routes.length) addEventListener("hashchange", mark, { signal });
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to content");
  const brand = h("span.brand", h("img", { src: ICON, alt: "" }), name);
  const header = h("header", skip, h(".bar", brand, menu, h(".row.aside", aside)));
  fill(document.body, header, main, h(".toasts", { role: "status" }));
  return main;
}

/** A page of one small card. */
export const gate = (name, title, ...body) =>
  fill(shell({ name }), h(".gate", card({}, h("h1", title), body)));

/** Asks for the admin key until `GET probe` accepts it, and resolves to it. */
export const askAdminKey = (name, probe, about) =>
  new Promise((resolve) => {
    async function submit(values) {
      const key = values.key.trim();
      await new Api({ key }).get(probe).catch((error) => {
        throw [401, 403].includes(error.status) ? new Error("key: this is not the one.") : error;
      });
      resolve(key);
    }
    const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off" });
    const key = field("Admin key", input, "It is kept in this tab only, until you close it.");
    gate(name, "Sign in", about && h("p.muted", about), form({ action: "Sign in", submit }, key));
    input.focus();
  });

/** A value that lasts as long as the tab. Browsers may deny storage to an embedded page. */
export function remembered(name) {
  const attempt = (use) => {
    try {
      return use(sessionStorage);
    } catch {
      return null;
    }
  };
  return {
    get: () => attempt((storage) => JSON.parse(storage.getItem(name))),
    set: (value) => attempt((storage) => storage.setItem(name, JSON.stringify(value))),
    forget: () => attempt((storage) => storage.removeItem(name)),
  };
}
