// The views of nodes, jobs and waiting tasks. The worker searches, sorts and pages them.
import { bar, byId, duration, el, link, lookUp, moment, needs, number, percent, stateOf, toned } from "./dom.js";
import { patch } from "./patch.js";
import { get } from "./requests.js";
import { Pager, asOf, table } from "./table.js";

const TYPING_MILLIS = 200, MOST_RESOURCES = 6;
const figure = (text) => ({ text, figure: true });
const gauge = (share) => el("span.gauge", bar(share), el("span.figure", percent(share)));

function nodeTable(nodes, { summary }, sorted) {
  const resources = Object.keys(summary.resources).slice(0, MOST_RESOURCES);
  const columns = [
    { text: "Node", order: "node" }, { text: "Zone", order: "zone" }, { text: "State", order: "state" },
    { text: "Tasks", order: "tasks", figure: true }, { text: "Usage", order: "usage" },
    ...resources.map((name) => ({ text: name, order: `resource:${name}` })),
  ];
  const use = (found) => (found?.capacity ? gauge(found.used / found.capacity) : el("span.dim", "–"));
  const row = (node) => [
    link("node", node.node), node.zone, toned(stateOf(node)), number(node.tasks), gauge(node.usage),
    ...resources.map((name) => use(lookUp(node.resources, name))),
  ];
  return table(columns, nodes.map(row), sorted);
}

function jobTable(jobs) {
  const columns = ["Job", ...["Placed", "Waiting", "Stopping", "Nodes", "Longest wait"].map(figure), "Queue", { text: "Holds", wide: true }];
  const row = (job) => [
    link("job", job.job), number(job.placed), el(job.waiting ? "span.warn" : "span", number(job.waiting)), number(job.stopping),
    number(job.nodes), job.waiting ? duration(job.longest_wait) : "–",
    el("span.chips", job.queues.map((queue) => link("queue", queue))), needs(job.resources).join(", "),
  ];
  return table(columns, jobs.map(row));
}

function waitingTable(tasks, { time }) {
  const columns = ["Task", "Job", "Queue", figure("Priority"), figure("Waited"), "Deadline", "Needs", { text: "Why", wide: true }];
  const row = (task) => [
    link("task", task.task), task.job && link("job", task.job), task.queue && link("queue", task.queue), String(task.priority),
    duration(Math.max(0, time - new Date(task.arrived)) / 1000), task.deadline && moment(task.deadline),
    needs(task.resources).join(", "), [el("b", task.title), el("p.dim", task.message)],
  ];
  return table(columns, tasks.map(row));
}

const VIEWS = {
  nodes: { build: nodeTable, none: "This cell has no nodes yet.", unmatched: "No node has all of these words." },
  jobs: { build: jobTable, none: "No task names a job.", unmatched: "No job has this in its name." },
  waiting: { build: waitingTable, none: "Nothing is waiting.", unmatched: "Nothing waits in a job or queue of exactly this name." },
};

export class Lists {
  #view; #pager; #sorted = { order: "usage", descending: 1 };

  constructor(refresh) {
    let typing;
    this.#pager = new Pager(byId("list-pager"), () => {
      byId("list").scrollTop = 0;
      refresh();
    });
    byId("list-card").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#pager.go(0), TYPING_MILLIS);
    });
    byId("list").addEventListener("click", ({ target }) => {
      const order = target.closest("button.sort")?.value;
      if (!order) return;
      const descending = order === this.#sorted.order ? !this.#sorted.descending : order !== "node" && order !== "zone";
      this.#sorted = { order, descending: Number(descending) };
      this.#pager.go(0);
    });
  }

  /** Any view that is no list's is the map. */
  open(view) {
    this.#view = Object.hasOwn(VIEWS, view) ? view : "map";
    this.#pager.offset = 0;
    patch(byId("list"));
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = !part.dataset.view.split(" ").includes(this.#view);
    for (const tab of byId("views").children) tab.ariaCurrent = String(tab.value === this.#view);
  }

  get #filters() {
    return Object.fromEntries([...byId("list-card").querySelectorAll(`[data-view=${this.#view}] input`)].map(({ name, value }) => [name, value]));
  }

  /** Null on the map. */
  ask(cell) {
    const sorted = this.#view === "nodes" && this.#sorted;
    return this.#view === "map" ? null : get(`page/${this.#view}`, { cell, ...this.#filters, ...sorted, offset: this.#pager.offset });
  }

  show({ time, page }, overview) {
    const { build, none, unmatched } = VIEWS[this.#view];
    const built = build(page.items, { ...overview, time: Math.max(time, overview.time) }, this.#sorted);
    patch(byId("list"), built || el("p.dim", Object.values(this.#filters).some(Boolean) ? unmatched : none));
    patch(byId("list-age"), asOf(time, overview.time));
    this.#pager.show(page);
  }
}
