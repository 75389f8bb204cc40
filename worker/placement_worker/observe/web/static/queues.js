// The table of a cell's queues. The worker filters and pages it, since a cell may have thousands.
import { amount, bar, byId, duration, el, fill, link, number } from "./dom.js";

const COLUMNS = { guarantee: "Guarantee", limit: "Limit", used: "Used", borrowed: "Borrowed", fair_share: "Fair share" };
const ABSENT_IS_ZERO = ["used", "borrowed"];
export const AMOUNT_HEADINGS = Object.values(COLUMNS);

// A resource may have any name, such as "constructor".
const lookUp = (amounts, resource) => (Object.hasOwn(amounts, resource) ? amounts[resource] : undefined);

export const amounts = (queue, resource) =>
  Object.keys(COLUMNS).map((field) => {
    const value = lookUp(queue[field], resource) ?? (ABSENT_IS_ZERO.includes(field) ? 0 : null);
    return value === null ? "–" : amount(resource, value);
  });

export const resourcesOf = (queue) => [...new Set(Object.keys(COLUMNS).flatMap((field) => Object.keys(queue[field])))].sort();

const HEADINGS = [...AMOUNT_HEADINGS, "Waiting", "Longest wait"];

function row(queue, resource, capacity) {
  const figures = [...amounts(queue, resource), number(queue.waiting), queue.waiting ? duration(queue.longest_wait) : "–"];
  const cells = figures.map((text, at) => {
    const cell = el("td.figure", text);
    cell.dataset.heading = HEADINGS[at]; // a narrow screen shows it beside the figure
    return cell;
  });
  cells.at(-2).classList.toggle("warn", queue.waiting > 0);
  const share = capacity ? (lookUp(queue.used, resource) ?? 0) / capacity : 0;
  return el("tr", el("td", link("queue", queue.queue)), el("td", bar(share)), cells);
}

export function queueRows({ items, resource, capacity }) {
  const headings = el("tr", el("th", "Queue"), el("th", "Part of the cell"), HEADINGS.map((text) => el("th.figure", text)));
  return [headings, ...items.map((queue) => row(queue, resource, capacity))];
}

export class QueuePager {
  #offset = 0;
  #size = 0;

  constructor(refresh) {
    const go = (offset) => {
      this.#offset = offset;
      refresh();
    };
    byId("queue-filter").addEventListener("input", () => go(0));
    byId("queues-waiting").addEventListener("change", () => go(0));
    byId("queues-back").addEventListener("click", () => go(Math.max(0, this.#offset - this.#size)));
    byId("queues-on").addEventListener("click", () => go(this.#offset + this.#size));
  }

  get query() {
    return { find: byId("queue-filter").value, waiting: Number(byId("queues-waiting").checked), offset: this.#offset };
  }

  show({ items, offset, size, total }) {
    [this.#offset, this.#size] = [offset, size];
    fill(byId("queues-range"), total ? `${number(offset + 1)} to ${number(offset + items.length)} of ${number(total)}` : "none");
    byId("queues-back").disabled = offset === 0;
    byId("queues-on").disabled = offset + size >= total;
  }
}
