// The tooltip of the map.
import { nodeSummary } from "./details.js";
import { byId, count, fill, percent, stateOf } from "./dom.js";
import { patch } from "./patch.js";
import { get } from "./requests.js";

const POINT_MILLIS = 80, MARGIN = 12;

export class Tip {
  #tip = byId("tip"); #chosen; #id = null; #place; #timer; #unspoken = false;

  constructor(chosen) {
    this.#chosen = chosen;
  }

  point(id, place, byKeys) {
    this.#place = place;
    if (id === this.#id) return void (id !== null && this.#move());
    [this.#id, this.#unspoken, this.#tip.hidden] = [id, byKeys, true];
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.refresh(), POINT_MILLIS);
  }

  async refresh() {
    const id = this.#id;
    if (id === null) return;
    const node = await get("page/node", { cell: this.#chosen.get("cell"), node: id }).catch((error) => error);
    if (id !== this.#id) return;
    patch(this.#tip, node instanceof Error ? `${id}: ${node.message}` : nodeSummary(node)).hidden = false;
    this.#move();
    // A screen reader hears of a node once, not at every update.
    if (this.#unspoken && node.node) fill(byId("spoken"), `${id}, ${stateOf(node)}, ${percent(node.usage)} used, ${count(node.tasks, "task")}`);
    this.#unspoken = false;
  }

  #move() {
    const { clientX, clientY } = this.#place, { offsetWidth, offsetHeight, style } = this.#tip;
    const below = clientY + 2 * MARGIN + offsetHeight < innerHeight;
    style.left = `${Math.max(0, Math.min(clientX + MARGIN, innerWidth - offsetWidth - MARGIN))}px`;
    style.top = `${below ? clientY + MARGIN : Math.max(0, clientY - offsetHeight - 4 * MARGIN)}px`;
  }
}
