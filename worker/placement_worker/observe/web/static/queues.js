// The table of a cell's queues. The worker filters and pages it, since a cell may have thousands.
import { amount, bar, byId, duration, el, link, lookUp, number } from "./dom.js";
import { options, patch } from "./patch.js";
import { Pager, table } from "./table.js";

const COLUMNS = { guarantee: "Guarantee", limit: "Limit", used: "Used", borrowed: "Borrowed", fair_share: "Fair share" };
const ABSENT_IS_ZERO = ["used", "borrowed"];
export const AMOUNT_HEADINGS = Object.values(COLUMNS);

export const amounts = (queue, resource) =>
  Object.keys(COLUMNS).map((field) => {
    const value = lookUp(queue[field], resource) ?? (ABSENT_IS_ZERO.includes(field) ? 0 : null);
    return value === null ? "–" : amount(resource, value);
  });

export const resourcesOf = (queue) => [...new Set(Object.keys(COLUMNS).flatMap((field) => Object.keys(queue[field])))].sort();

const HEADINGS = ["Queue", "Part of the cell", ...[...AMOUNT_HEADINGS, "Waiting", "Longest wait"].map((text) => ({ text, figure: true }))];

function row(queue, resource, capacity) {
  const share = capacity ? (lookUp(queue.used, resource) ?? 0) / capacity : 0;
  const waits = queue.waiting ? [el("span.warn", number(queue.waiting)), duration(queue.longest_wait)] : ["0", "–"];
  return [link("queue", queue.queue), bar(share), ...amounts(queue, resource), ...waits];
}

export class Queues {
  #pager;

  constructor(refresh) {
    this.#pager = new Pager(byId("queues-pager"), refresh);
    for (const id of ["queue-filter", "queues-waiting"]) byId(id).addEventListener("input", () => this.#pager.go(0));
  }

  get query() {
    return { find: byId("queue-filter").value, waiting: Number(byId("queues-waiting").checked), offset: this.#pager.offset };
  }

  /** A cell that nobody shares has no `page`. */
  show(page, { summary, queues: { resources } }, wanted) {
    byId("queues-card").hidden = !page;
    if (!page) return;
    const resource = resources.includes(wanted) ? wanted : (resources[0] ?? "");
    const capacity = lookUp(summary.resources, resource)?.capacity;
    options(byId("queue_resource"), resources.map((name) => [name, name]), resource);
    patch(byId("queues"), table(HEADINGS, page.items.map((queue) => row(queue, resource, capacity))));
    this.#pager.show(page);
  }
}
