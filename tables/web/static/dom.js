// Builds elements. Strings only ever become text nodes or attribute values, never markup.

const SVG = "http://www.w3.org/2000/svg";
const handlers = new WeakMap();

/** h("a.button.primary", {href, onclick}, "Text", [more]). Null and false are left out. */
export const h = (tag, ...rest) => build((name) => document.createElement(name), tag, rest);
export const svg = (tag, ...rest) =>
  build((name) => document.createElementNS(SVG, name), tag, rest);

function build(create, tag, rest) {
  const [name, ...classes] = tag.split(".");
  const element = create(name || "div");
  const { class: more, ...properties } = rest[0]?.constructor === Object ? rest.shift() : {};
  const names = [...classes, more].filter(Boolean);
  if (names.length) element.setAttribute("class", names.join(" "));
  const own = {};
  for (const [key, value] of Object.entries(properties)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) own[key] = value;
    else element.setAttribute(key, value === true ? "" : value);
  }
  listen(element, own);
  element.append(...nodes(rest));
  return element;
}

function listen(element, own = {}) {
  for (const key in handlers.get(element)) element[key] = null;
  handlers.set(element, own);
  Object.assign(element, own);
}

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));

/** Like `fill`, but changes the present elements in place, so that focus, selection and scrolling
 * survive. A handler must therefore find its element by `event.currentTarget`. */
export function update(parent, ...children) {
  const [old, fresh] = [[...parent.childNodes], nodes(children)];
  fresh.forEach((node, index) => (old[index] ? morph(old[index], node) : parent.append(node)));
  old.slice(fresh.length).forEach((node) => node.remove());
}

function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) return old.data === fresh.data || (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  listen(old, handlers.get(fresh));
  update(old, ...fresh.childNodes);
}

let lastId = 0;
export const newId = () => `id-${++lastId}`;
