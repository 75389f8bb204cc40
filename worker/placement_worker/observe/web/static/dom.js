// Ids, labels and messages are users' text. They reach the page only as text nodes, through `el` and `fill`.

export const byId = (id) => document.getElementById(id);

// Control and direction characters would hide or reorder the text round them, so they are spelled out.
const UNSEEN = /[\p{Cc}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;
export const visible = (text) =>
  text.replace(UNSEEN, (character) => `\\u${character.codePointAt(0).toString(16).padStart(4, "0")}`);

// Right-to-left words draw the figures beside them into their own order, also inside a worker's message.
const LETTER = String.raw`[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]`;
const RIGHT_TO_LEFT = new RegExp(String.raw`(${LETTER}+(?:[ _.\u200c\u200d-]${LETTER}+)*)`, "u");

function textNodes(text) {
  const isolated = (textContent) => Object.assign(document.createElement("bdi"), { textContent });
  return visible(text).split(RIGHT_TO_LEFT).map((part, at) => (at % 2 ? isolated(part) : part));
}

export function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...present.flatMap((child) => (child instanceof Node ? child : textNodes(String(child)))).filter(Boolean));
  return element;
}

/** `el("span.pill.good", ...children)` */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, ...children);
}

export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Says which element this is from one update to the next. See patch.js. */
export const keyed = (key, element) => withAttributes(element, { "data-key": key });

/** A button that opens the details of a task, a node, a job or a queue. */
export const link = (kind, id, text = id) =>
  keyed(`${kind} ${id}`, withAttributes(el("button.link", text), { "data-kind": kind, value: id }));

const TONES = {
  good: ["assigned", "adopted", "placed", "serving", "alive", "ready", "drained"],
  warn: ["waiting", "evicted", "stopping", "reclaimed", "restoring", "catching_up", "silent", "move", "cordoned", "draining"],
  bad: ["failed", "rejected", "halted", "lost", "down"],
};
export const tone = (state) => Object.keys(TONES).find((name) => TONES[name].includes(state)) ?? "dim";
export const stateOf = (node) => (node.health !== "alive" ? node.health : node.drained ? "drained" : node.state);
export const toned = (state) => el(`span.${tone(state)}`, state);

export function bar(share) {
  const filled = el("i");
  filled.style.width = `${Math.min(100, 100 * share)}%`;
  return el(share >= 0.9 ? "span.bar.high" : "span.bar", filled);
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
export const number = (value) => (value < 100 ? numbers : rounded).format(value);
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
/** Only what is unused shows as 0%, and only what is full as 100%. */
export const percent = (share) => `${share > 0 && share < 1 - 1e-6 ? Math.min(99, Math.max(1, Math.round(100 * share))) : Math.round(100 * share)}%`;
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

// A resource may have any name, such as "constructor".
export const lookUp = (amounts, resource) => (Object.hasOwn(amounts, resource) ? amounts[resource] : undefined);
export const needs = (resources) => Object.entries(resources).map(([name, value]) => `${name} ${amount(name, value)}`.replaceAll(" ", "\u00a0"));

export function meters(resources) {
  const rows = Object.entries(resources).map(([name, { used, capacity }]) => [
    el("span.name", name),
    bar(capacity ? used / capacity : 0),
    el("span.figure", capacity ? percent(used / capacity) : "–"),
    el("span.figure.dim", `${amount(name, used)} of ${amount(name, capacity)}`),
  ]);
  return el("div.meters", rows);
}
