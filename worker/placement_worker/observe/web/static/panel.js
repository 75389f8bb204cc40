// The panel that shows one thing's details, and keeps them up to date.
import { DESCRIBE, title } from "./details.js";
import { byId, el, link } from "./dom.js";
import { patch } from "./patch.js";
import { get } from "./requests.js";
import { Pager, asOf } from "./table.js";

const GONE = {
  task: "It is neither placed nor waiting, and this worker doesn't remember its end. placement-worker explain looks further back.",
  node: "The cell has no such node now.",
  job: "None of its tasks is placed, waiting or stopping now.",
  queue: "The cell has no such queue now.",
};

export class Panel {
  #dialog = byId("details"); #chosen; #remember; #turn = 0; #now = 0;
  #pager = new Pager(byId("tasks-pager"), () => this.refresh());
  #trail = []; // what was opened, as { kind, id }. The last is in view. A search has no kind until it is answered
  #namesakes = [];

  /** `remember(kind, id)` is told what is in view. */
  constructor(chosen, remember) {
    [this.#chosen, this.#remember] = [chosen, remember];
    byId("close").addEventListener("click", () => this.#dialog.close());
    byId("back").addEventListener("click", () => this.open(...Object.values(this.#trail.splice(-2)[0])));
    this.#dialog.addEventListener("close", () => this.#dialog.open || remember());
  }

  /** Without a kind, it searches. */
  open(kind, id) {
    if (!this.#dialog.open) [this.#trail, this.#namesakes] = [[], []];
    this.#trail.push({ kind: Object.hasOwn(DESCRIBE, kind) ? kind : null, id });
    this.#pager.offset = 0;
    this.#show(el("p.dim", "Loading…"));
    patch(byId("details-problem"));
    byId("back").hidden = this.#trail.length < 2;
    if (!this.#dialog.open) this.#dialog.showModal();
    byId("details-body").focus();
    this.refresh();
  }

  /** `now` is the worker's time, if that is known. */
  async refresh(now = this.#now) {
    this.#now = now;
    if (!this.#dialog.open) return;
    const own = ++this.#turn, wanted = this.#trail.at(-1), cell = this.#chosen.get("cell") ?? "default";
    const overtaken = () => own !== this.#turn || !this.#dialog.open;
    try {
      if (!wanted.kind) {
        const matches = await get("page/find", { cell, id: wanted.id });
        if (overtaken()) return;
        this.#namesakes = matches;
        Object.assign(wanted, matches[0]);
      }
      const { time, found } = wanted.kind ? await get("page/details", { cell, ...wanted, offset: this.#pager.offset }) : {};
      if (overtaken()) return;
      this.#show(this.#content(wanted, found), found?.tasks, asOf(time, now));
      patch(byId("details-problem"));
      if (wanted.kind) this.#remember(wanted.kind, wanted.id);
    } catch (error) {
      if (!overtaken()) patch(byId("details-problem"), el("p.notice", error.message));
    }
  }

  #content({ kind, id }, found) {
    if (!kind) return [title(id.trim(), "not found"), el("p", "No task, node, job or queue of this cell has this id. placement-worker explain finds tasks that ended long ago.")];
    const others = this.#namesakes.filter((other) => other.id.trim() === id.trim() && (other.kind !== kind || other.id !== id));
    const also = others.length > 0 && el("p.chips.dim", "With the same id:", others.map((other) => link(other.kind, other.id, `a ${other.kind}`)));
    return [also, found ? DESCRIBE[kind](id, found) : [title(id, "gone"), el("p", GONE[kind])]];
  }

  #show(content, tasks, age) {
    patch(byId("details-body"), content);
    patch(byId("details-age"), age);
    byId("tasks-pager").hidden = !tasks || tasks.total <= tasks.size;
    if (tasks) this.#pager.show(tasks);
  }
}
