// Decides who is here, by a link, the admin key or this tab's memory, and shows their pages.

import { customerPages } from "./customer/pages.js";
import { OPERATOR_SECTIONS, operatorPages } from "./operator/pages.js";
import { Api } from "./shared/api.js";
import { button } from "./shared/controls.js";
import { h } from "./shared/dom.js";
import { route } from "./shared/router.js";
import { askAdminKey, gate, remembered, shell } from "./shared/shell.js";
import { failure, loading } from "./shared/states.js";
import { badge } from "./shared/widgets.js";

const NAME = "Hooklane";
const CUSTOMER_SECTIONS = { "/": "Endpoints", "/search": "Search", "/replays": "Replays" };
const ASK_AGAIN = "Go back to where you opened the portal, and open it again to get a new link.";
const EMBEDDED = window !== top;

const memory = remembered("hooklane.portal");
let visit = new AbortController();

const linkInUrl = () => new URLSearchParams(location.hash.slice(1)).get("link");

function leave() {
  visit.abort();
  visit = new AbortController();
  document.title = NAME;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

function start() {
  leave();
  const [link, session] = [linkInUrl(), memory.get()];
  if (link !== null) redeem(link, session);
  else if (session) enter(session);
  else if (EMBEDDED) ended();
  else signIn();
}

async function redeem(link, earlier) {
  history.replaceState(null, "", "#/");
  memory.forget();
  gate(NAME, "Opening the portal", loading());
  try {
    enter({ ...(await new Api().post("/v1/portal/sessions", { link })), link });
  } catch (error) {
    if (error.status !== 410) {
      return gate(NAME, "The portal did not open", failure(error, () => redeem(link, earlier)));
    }
    const own = earlier?.link === link;
    if (own && EMBEDDED) return enter(earlier); // A frame reloads with the address it was given.
    gate(
      NAME,
      "This link has been used or has expired",
      h("p", `A portal link works once. ${ASK_AGAIN}`),
      own && button("Continue this tab's session", () => enter(earlier), "primary"),
    );
  }
}

async function signIn() {
  const about = "This is for operators. Customers come in by a link from their provider.";
  enter({ token: await askAdminKey(NAME, "/v1/admin/tables", about), operator: true });
}

const ended = () => gate(NAME, "Your session has ended", h("p", ASK_AGAIN));

function enter(session) {
  memory.set(session);
  const { signal } = visit;

  function signOut() {
    if (signal.aborted) return;
    memory.forget();
    leave();
    if (session.operator) signIn();
    else ended();
  }

  const api = new Api({ key: session.token, onUnauthorized: signOut });
  const main = shell({
    name: NAME,
    signal,
    sections: session.operator ? OPERATOR_SECTIONS : CUSTOMER_SECTIONS,
    aside: [
      h("span.muted", session.operator ? "Operator" : session.customer_id),
      session.read_only && badge(null, "Read-only"),
      !EMBEDDED && button("Sign out", signOut, "small"),
    ],
  });
  const pages = session.operator
    ? operatorPages(api)
    : customerPages("", () => ({ api, base: "", writable: !session.read_only }));
  route(main, pages, signal);
}

addEventListener("hashchange", () => linkInUrl() === null || start());
start();
