// Buttons, forms and dialogs that call the API, and say how that went.

import { fill, h, newId } from "./dom.js";
import { failure } from "./states.js";

const TOAST_MS = 6000;

export function toast(text, tone = "good") {
  const element = h(`p.toast.${tone}`, text);
  document.querySelector(".toasts").append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** Runs one piece of work at a time. Unlike `disabled`, this keeps the focus. */
async function busy(element, work, onError) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    onError(error);
  } finally {
    element.ariaBusy = null;
  }
}

/** `kind` is "primary", "danger" or "small". */
export const button = (text, work, kind) => {
  const onclick = (event) => busy(event.currentTarget, work, (e) => toast(e.message, "bad"));
  return h("button", { type: "button", class: kind, onclick }, text);
};

export const copyButton = (text) =>
  button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      throw new Error("This browser does not allow copying here. Select the text instead.");
    }
    toast("Copied");
  });

export function field(label, control, hint) {
  control.id ||= newId();
  const hintId = hint && `${control.id}-hint`;
  if (hint) control.setAttribute("aria-describedby", hintId);
  return h(
    ".field",
    h("label", { for: control.id }, label),
    control,
    hint && h("p.hint", { id: hintId }, hint),
  );
}

/** `options` maps each value to its text. */
export const select = (properties, options, chosen) =>
  h(
    "select",
    properties,
    Object.entries(options).map(([value, text]) =>
      h("option", { value, selected: value === chosen }, text),
    ),
  );

/** `submit` gets the named values. An error that starts with a control's name points at it. */
export function form({ action, submit, kind = "primary", cancel }, ...fields) {
  const [problem, send] = [h(".stack"), h("button", { class: kind }, action)];
  const element = h("form.stack", fields, problem, h(".row", send, cancel));

  function refuse(error) {
    const [, name, rest] = error.message.match(/^(\w+)[^ ]*: (.*)/s) ?? [];
    const control = name && element.querySelector(`[name="${name}"]`);
    const label = control?.labels[0]?.textContent;
    const message = label ? `${label}: ${rest}` : error.message;
    fill(problem, failure({ status: 0, message }, null, "That did not work"));
    if (!control) return;
    control.ariaInvalid = "true";
    control.closest("details")?.setAttribute("open", "");
    control.focus({ preventScroll: true });
    problem.scrollIntoView({ block: "nearest" });
  }

  element.onsubmit = (event) => {
    event.preventDefault();
    fill(problem);
    for (const control of element.elements) control.ariaInvalid = null;
    busy(send, () => submit(Object.fromEntries(new FormData(element))), refuse);
  };
  return element;
}

/** A modal dialog of `content(close)`. Resolves to what `close` is given. */
export function dialog(title, content) {
  return new Promise((resolve) => {
    const [id, gone] = [newId(), new AbortController()];
    let result;
    const close = (value) => {
      result = value;
      element.close();
    };
    const onclose = () => {
      gone.abort();
      element.remove();
      resolve(result);
    };
    const body = h(".stack", h("h2", { id }, title), content(close));
    const element = h("dialog", { "aria-labelledby": id, onclose }, body);
    addEventListener("hashchange", () => close(), { signal: gone.signal });
    document.body.append(element);
    element.showModal();
  });
}

/** A form in a dialog. Resolves to what `submit` returns, or else true; undefined if cancelled. */
export const ask = ({ title, submit, ...options }, ...fields) =>
  dialog(title, (close) =>
    form(
      {
        ...options,
        submit: async (values) => close((await submit(values)) ?? true),
        cancel: button("Cancel", () => close()),
      },
      fields,
    ),
  );
