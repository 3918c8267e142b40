// Numbers and times for people.

import { h } from "./dom.js";

export const NONE = "–";
const UNITS = [["d", 86_400], ["h", 3600], ["min", 60], ["s", 1]];
const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const MOMENTS = new Intl.DateTimeFormat("en", {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

export const number = (value) => (value == null ? NONE : NUMBERS.format(value));
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;

/** Rounds down, so that only a perfect share reads 100%. */
export const percent = (share) =>
  share == null ? NONE : `${number(Math.floor(share * 1000 + 1e-9) / 10)}%`;

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 1) return `${number(seconds < 0.01 ? seconds * 1000 : Math.round(seconds * 1000))} ms`;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size);
  const value = seconds / size;
  return `${number(value < 10 ? value : Math.round(value))} ${unit}`;
}

export const moment = (time) => (time ? MOMENTS.format(new Date(time)) : NONE);

/** Such as "5 min ago" or "in 2 h", with the exact time on hover. */
export function when(time) {
  if (!time) return NONE;
  const ahead = (new Date(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= size) ?? [];
  const span = `${Math.round(Math.abs(ahead) / size)} ${unit}`;
  const text = !unit ? "now" : ahead > 0 ? `in ${span}` : `${span} ago`;
  return h("time", { datetime: time, title: moment(time) }, text);
}

/** "half_open" becomes "Half open". */
export const words = (name) => name.replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase());
