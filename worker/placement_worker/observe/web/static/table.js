// Tables, which a narrow screen shows as cards, and their pagers.
import { clock, el, fill, keyed, number, visible, withAttributes } from "./dom.js";
import { patch } from "./patch.js";

const OLD_MILLIS = 3000;

/**
 * A column is its heading, or `{ text, figure, wide, order }`. A `wide` one has a line to itself on a card, and one with
 * an `order` can be sorted by. A row is its cells, and goes by the key of the first. Columns that are empty are left out.
 */
export function table(columns, rows, sorted) {
  const all = columns.map((column, at) => ({ at, ...(column.text === undefined ? { text: column } : column) }));
  const shown = all.filter(({ at, order }) => order || rows.some((cells) => cells[at]));
  const kind = (tag, { figure, wide }) => tag + (figure ? ".figure" : "") + (wide ? ".wide" : "");
  const heading = (column) => {
    const cell = el(kind("th", column), column.order ? withAttributes(el("button.sort", column.text), { value: column.order }) : column.text);
    if (column.order && column.order === sorted.order) cell.ariaSort = sorted.descending ? "descending" : "ascending";
    return keyed(column.text, cell);
  };
  const row = (cells) => {
    const cell = (column) => keyed(column.text, withAttributes(el(kind("td", column), cells[column.at]), { "data-heading": visible(column.text) }));
    return keyed(cells[0]?.dataset?.key ?? "", el("tr", shown.map(cell)));
  };
  return rows.length > 0 && keyed(all[0].text, el("table", el("thead", el("tr", shown.map(heading))), el("tbody", rows.map(row))));
}

/** A large cell's answers are kept for a while. `now` is the worker's time, as this computer's may differ. */
export const asOf = (time, now) => now - time > OLD_MILLIS && `as of ${clock(time)}`;

export class Pager {
  offset = 0;
  #size = 0; #refresh; #range = el("span.dim"); #back = el("button", "Previous"); #on = el("button", "Next");

  constructor(host, refresh) {
    const name = host.id.replace("-pager", "");
    [this.#range.id, this.#back.id, this.#on.id, this.#refresh] = [`${name}-range`, `${name}-back`, `${name}-on`, refresh];
    fill(host, this.#range, this.#back, this.#on);
    for (const [button, sign] of [[this.#back, -1], [this.#on, 1]]) {
      button.addEventListener("click", () => button.ariaDisabled === "true" || this.go(Math.max(0, this.offset + sign * this.#size)));
    }
  }

  go(offset) {
    this.offset = offset;
    this.#refresh();
  }

  show({ items, offset, size, total }) {
    [this.offset, this.#size] = [offset, size];
    patch(this.#range, total ? `${number(offset + 1)} to ${number(offset + items.length)} of ${number(total)}` : "none");
    // Not `disabled`, which would drop the focus on the last page.
    this.#back.ariaDisabled = String(offset === 0);
    this.#on.ariaDisabled = String(offset + size >= total);
  }
}
