// Calls the API of the server that the page came from. A key travels in a header alone.

const ROOT = new URL("../../", import.meta.url);
const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** path`/v1/things/${id}` escapes each value. */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** "?a=1" of the values that are set, or "". */
export function search(values = {}) {
  const set = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return set.length ? `?${new URLSearchParams(set)}` : "";
}

/** A whole number past 53 bits keeps its digits, for `JSON.stringify` to write again. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, context) => {
    const inexact = Number.isInteger(value) && !Number.isSafeInteger(value);
    return inexact && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  });

// A header holds bytes, so its text goes as UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export class Api {
  constructor({ key, headers = {}, onUnauthorized, signal } = {}) {
    Object.assign(this, { key, headers, onUnauthorized, signal });
  }

  with = (options) => new Api({ ...this, ...options });

  get = (route, query) => this.json("GET", route + search(query));
  post = (route, body = {}) => this.json("POST", route, body);
  put = (route, body) => this.json("PUT", route, body);
  patch = (route, body) => this.json("PATCH", route, body);
  delete = (route) => this.json("DELETE", route);

  /** The items of every page. */
  async list(route, query) {
    const items = [];
    let cursor;
    do {
      const page = await this.get(route, { limit: 250, ...query, cursor });
      items.push(...page.data);
      cursor = page.next_cursor;
    } while (cursor);
    return items;
  }

  async json(method, route, body) {
    const text = await (await this.send(method, route, body, PATIENCE_MS)).text();
    return text ? parseJson(text) : null;
  }

  /** The `Response` of a success, for reading as text or as a stream. */
  async send(method, route, body, patienceMs) {
    const all = { ...this.headers, ...(this.key && { Authorization: `Bearer ${this.key}` }) };
    const signals = [this.signal, patienceMs && AbortSignal.timeout(patienceMs)].filter(Boolean);
    const response = await fetch(new URL(`.${route}`, ROOT), {
      method,
      headers: Object.entries(all).map(([name, value]) => [name, asBytes(value)]),
      body: body === undefined ? body : JSON.stringify(body),
      signal: AbortSignal.any(signals),
    }).catch(() => {
      throw new ApiError(0, "The server did not answer. Check your connection.");
    });
    if (response.ok) return response;
    if (response.status === 401) this.onUnauthorized?.();
    const problem = await response.json().catch(() => ({}));
    throw new ApiError(response.status, problem.detail ?? `The server said ${response.status}.`);
  }
}
