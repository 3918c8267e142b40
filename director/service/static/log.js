// A node's log, as it is written.

import { path, search } from "./shared/api.js";
import { field } from "./shared/controls.js";
import { h } from "./shared/dom.js";
import { card, code } from "./shared/widgets.js";

const MAX_CHARACTERS = 500_000;
const LABEL = /^\[\S+ \S+#(\d+)\] /;
const COLOURS = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** `.follow(attempts)` reads the log anew if it had ended or broken off, and there is more. */
export function logCard(api, run, node, signal) {
  const [output, note] = [code("Log", ""), h("p.muted", { role: "status" })];
  const input = h("input", { type: "search", oninput: read });
  const element = card({ title: "Log" }, field("Search this log", input), output, note);
  let [reading, shownAttempts, ended] = [null, 0, true];

  function append(text) {
    const atEnd = output.scrollTop + output.clientHeight >= output.scrollHeight - 30;
    output.append(text);
    if (output.textContent.length > MAX_CHARACTERS) {
      output.textContent = output.textContent.slice(-MAX_CHARACTERS / 2);
      note.textContent = "Only the end is shown. Search finds any line.";
    }
    if (atEnd) output.scrollTop = output.scrollHeight;
  }

  async function read() {
    reading?.abort();
    const own = (reading = new AbortController());
    const route = path`/v1/runs/${run}/nodes/${node}/logs` + search({ follow: 1, q: input.value });
    let [rest, attempt] = ["", "1"];
    const unlabelled = (line) => {
      const [before, [label, number]] = [attempt, line.match(LABEL)];
      attempt = number;
      const heading = number === before ? "" : `── attempt ${number} ──\n`;
      return `${heading}${line.slice(label.length).replace(COLOURS, "")}\n`;
    };
    ended = false;
    try {
      const response = await api
        .with({ signal: AbortSignal.any([signal, own.signal]) })
        .send("GET", route);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      output.textContent = note.textContent = "";
      for (let piece; !(piece = await reader.read()).done;) {
        const lines = (rest + piece.value).split("\n");
        rest = lines.pop();
        append(lines.map(unlabelled).join(""));
      }
    } catch {
      if (own.signal.aborted) return;
      [note.textContent, shownAttempts] = ["The log broke off. Trying again…", -1];
    }
    ended = true;
  }

  element.follow = (attempts) => {
    const stale = ended && attempts !== shownAttempts;
    if (!ended || stale) shownAttempts = attempts;
    if (stale) read();
  };
  return element;
}
