// Ids, labels and messages are users' text. They reach the page only as text nodes, through `el` and `fill`.

export const byId = (id) => document.getElementById(id);

// Control and direction characters would hide or reorder the text round them, so they are spelled out.
const UNSEEN = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
export const visible = (text) =>
  text.replace(UNSEEN, (character) => `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`);

export function fill(element, ...children) {
  const present = children.flat(2).filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : visible(String(child)))));
  return element;
}

/** `el("span.pill.good", ...children)` */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

/** A button that opens the details of a task, a node or a queue. */
export function link(kind, id) {
  const button = el("button.link", id);
  button.dataset.kind = kind;
  button.value = id;
  return button;
}

export function bar(share) {
  const filled = el("i");
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return el(share >= 0.9 ? "span.bar.high" : "span.bar", filled);
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
export const number = (value) => (value < 100 ? numbers : rounded).format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** With the date unless it is today, since a batch job can run or wait for days. */
export function moment(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return clock(time);
  return `${date.toLocaleDateString("en-GB", { dateStyle: "medium" })}, ${clock(time)}`;
}

export function duration(seconds) {
  const whole = Math.floor(seconds), minutes = Math.floor(whole / 60), hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${whole % 60}s` : `${whole}s`;
}

export function amount(resource, value) {
  if (resource !== "memory" && resource !== "disk") return number(value);
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${rounded.format(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function meters(resources) {
  const rows = Object.entries(resources).map(([name, { used, capacity }]) => [
    el("span.name", name),
    bar(capacity ? used / capacity : 0),
    el("span.figure", capacity ? `${Math.round((100 * used) / capacity)}%` : "–"),
    el("span.figure.dim", `${amount(name, used)} of ${amount(name, capacity)}`),
  ]);
  return el("div.meters", rows);
}

export async function get(path, query = {}) {
  const options = { signal: AbortSignal.timeout(15000), redirect: "manual" }; // the page may fetch only from its origin
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  if (response.type === "opaqueredirect") throw Object.assign(new Error("Another worker holds this cell."), { status: 307 });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}
