// Polls the worker while the tab is in view, and keeps the page in step with it.
import { nodeSummary, openDetails } from "./details.js";
import { bar, byId, clock, count, el, fill, get, link, meters, number, visible } from "./dom.js";
import { NodeMap } from "./map.js";
import { QueuePager, queueRows } from "./queues.js";
import { goToOwner, workerLinks } from "./workers.js";

const POLL_MILLIS = 1000, CELLS_MILLIS = 5000, POINT_MILLIS = 80, TREND_POINTS = 60;
const TONES = {
  assigned: "good", adopted: "good", serving: "good", alive: "good", drained: "good",
  waiting: "warn", evicted: "warn", restoring: "warn", catching_up: "warn", silent: "warn", move: "warn",
  failed: "bad", rejected: "bad", halted: "bad", lost: "bad",
};
const REASONS = {
  state: "nodes take nothing new", taint: "taint not tolerated", role: "role not allowed",
  constraint: "constraint not met", distinct: "distinct limit reached", neighbors: "neighbors rule not met",
  shunned: "shunned by a placed task", skew: "spread would be too uneven",
  revocable: "no revocable pool", ports: "no free ports", reserved: "room is reserved",
  preferred_node: "holding out for a node", gang_incomplete: "gang incomplete", gang_no_fit: "gang doesn't fit",
  unknown_node: "node to adopt on is not up", within: "no room beside its gang",
  queue_limit: "queue is at its limit", queue_guarantees: "room is guaranteed to other queues",
  disruption_budget: "disruption budget is used up",
};

const chosen = new URLSearchParams(location.hash.slice(1)); // the cell and resource, so that a view can be shared
let cells = [], cellsAt = -Infinity, samples = [], paused = false, timer, turn = 0;
const shown = new Map();

/** Rebuilding an unchanged list would lose the reader's selection and focus. */
function update(id, data, build) {
  const text = JSON.stringify(data);
  if (shown.get(id) !== text) fill(byId(id), build(data));
  shown.set(id, text);
}

function options(id, pairs, value) {
  update(id, pairs, () => pairs.map(([value, text]) => Object.assign(el("option", text), { value })));
  if (byId(id).value !== value) byId(id).value = value;
}

function setStatus(tone, text, notices) {
  fill(byId("status"), text).className = `pill ${tone}`;
  update("notices", notices, () => notices.map((notice) => el("p.notice", notice)));
}

function showWorker({ ready, partitions }, notice) {
  const trouble = partitions.flatMap(({ partition, state, problem, suspended_cells }) => [
    problem && `Partition ${partition} is ${state}: ${problem}`,
    suspended_cells.length > 0 && `Rounds are suspended in ${suspended_cells.join(", ")}. The log has the fault.`,
  ]);
  update("partitions", partitions, () =>
    partitions.map(({ partition, state, lag }) =>
      Object.assign(el(`i.${TONES[state]}`), { title: `partition ${partition}: ${state}, lag ${number(lag)}` })),
  );
  const lag = partitions.reduce((sum, partition) => sum + partition.lag, 0);
  const state = ready ? "live" : (partitions.find(({ state }) => state !== "serving")?.state ?? "waiting for Kafka");
  const text = state.replace("_", " ") + (lag >= 100 ? ` · ${number(lag)} behind` : "");
  setStatus(ready ? "good" : (TONES[state] ?? "warn"), text, [...trouble, notice].filter(Boolean));
}

function trend(id, values) {
  const top = Math.max(1, ...values), step = TREND_POINTS / Math.max(1, values.length - 1);
  byId(id).firstChild.setAttribute("points", values.map((value, at) => `${at * step},${19 - (18 * value) / top}`).join(" "));
}

function showTotals(time, { nodes, node_states, silent, lost, draining, disrupted, placed, waiting, stopping, strategy, seq, resources }) {
  const last = samples.at(-1);
  if (!last || time > last.time) {
    const rate = last && Math.max(0, (1000 * (seq - last.seq)) / (time - last.time));
    samples = [...samples.slice(-TREND_POINTS), { time, seq, waiting, rate }];
  }
  const rates = samples.map(({ rate }) => rate).filter((rate) => rate !== undefined);
  const counts = { cordoned: node_states.cordoned - draining, draining, silent, down: node_states.down - lost, lost };
  const unready = Object.keys(counts).filter((state) => counts[state]);
  fill(byId("nodes"), number(nodes));
  fill(byId("nodes-note"), unready.map((state) => `${number(counts[state])} ${state}`).join(" · ") || (nodes > 0 && "all ready"));
  fill(byId("placed"), number(placed));
  fill(byId("placed-note"), `strategy ${strategy}`, stopping > 0 && ` · ${number(stopping)} stopping`, disrupted > 0 && ` · ${number(disrupted)} disrupted`);
  fill(byId("waiting"), number(waiting)).classList.toggle("warn", waiting > 0);
  fill(byId("rate"), rates.length ? number(Math.round(rates.at(-1))) : "–");
  trend("waiting-trend", samples.map((sample) => sample.waiting));
  trend("rate-trend", rates);
  update("resources", resources, meters);
}

function reasonRows(groups) {
  if (!groups.length) return el("li.dim", "Nothing is waiting.");
  const total = groups.reduce((sum, group) => sum + group.tasks, 0);
  return groups.map(({ reason, tasks, message, example }) => {
    const [check, detail] = reason.split(/:(.*)/s);
    const words = check === "resource" ? `short of ${detail}` : (REASONS[check] ?? reason);
    const heading = el("div", el("b.name", words), bar(tasks / total), el("b.figure", number(tasks)));
    return el("li", heading, el("p.dim", example && [link("task", example), " "], message));
  });
}

function recentRows(entries) {
  if (!entries.length) return el("li.dim", "None since this worker took the cell.");
  return entries.map(({ time, type, task, node, reason, message, by, to }) => {
    if (type === "node.status") {
      return el("li", el("time.dim", clock(time)), el(`span.${TONES[reason] ?? "dim"}`, reason), el("span.name", "node ", link("node", node)));
    }
    const kind = type.split(".")[1];
    const what = reason && `${reason.replaceAll("_", " ")}${message && !node ? ":" : ""} `;
    const where = node && [to ? "from " : reason ? "on " : "→ ", link("node", node), to && [" to ", link("node", to)], message && ": "];
    const note = el("span.dim", what, by && ["by ", link("task", by), " "], where, message);
    const row = el("li", el("time.dim", clock(time)), el(`span.${TONES[kind] ?? "dim"}`, kind), el("span.name", task && [link("task", task), " "], note));
    return Object.assign(row, { title: visible(message) });
  });
}

function showOverview(overview) {
  const { time, summary, map, waiting, recent } = overview;
  byId("live").hidden = false;
  document.title = `${visible(summary.cell)} · placement-worker`;
  showTotals(time, summary);
  const names = Object.keys(summary.resources), resource = chosen.get("resource");
  options("resource", [["", "weighted usage"], ...names.map((name) => [name, name])], names.includes(resource) ? resource : "");
  update("reasons", waiting, reasonRows);
  update("recent", recent, recentRows);
  showQueues(overview);
  nodeMap.show(map);
}

/** Adds the page of queues that is in view. A cell that nobody shares has none. */
async function withQueues(overview) {
  const query = { ...Object.fromEntries(chosen), ...queuePager.query };
  return { ...overview, queuePage: overview.queues.total > 0 && (await get("page/queues", query)) };
}

function showQueues({ summary, queues: { resources }, queuePage }) {
  byId("queues-card").hidden = !queuePage;
  if (!queuePage) return;
  const resource = resources.includes(chosen.get("queue_resource")) ? chosen.get("queue_resource") : (resources[0] ?? "");
  options("queue_resource", resources.map((name) => [name, name]), resource);
  update("queues", { items: queuePage.items, resource, capacity: summary.resources[resource]?.capacity }, queueRows);
  queuePager.show(queuePage);
}

async function listCells() {
  if (cells.length && performance.now() - cellsAt < CELLS_MILLIS) return;
  const [{ items }, { workers }] = await Promise.all([get("api/cells", { limit: 1000 }), get("api/workers")]);
  cells = items;
  if (workers.length) update("worker-links", workers.map(({ url, partitions }) => ({ url, partitions })), workerLinks);
  if (workers.some(({ self }) => !self)) byId("workers").hidden = false;
  cellsAt = performance.now();
  if (!chosen.has("cell") && cells.length) chosen.set("cell", cells.reduce((a, b) => (b.nodes > a.nodes ? b : a)).cell);
  const pairs = cells.map(({ cell }) => [cell, cell]), cell = chosen.get("cell");
  if (cell !== null && !cells.some((one) => one.cell === cell)) pairs.unshift([cell, cell]);
  options("cell", pairs, cell ?? "");
}

async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  try {
    await listCells();
    const overview = chosen.has("cell") ? get("page/overview", chosen).then(withQueues).catch((error) => error) : null;
    const [worker, found] = await Promise.all([get("api/worker"), overview]);
    if (own !== turn) return;
    const failed = found instanceof Error;
    if (found?.status === 307) await goToOwner(chosen, () => own === turn).catch(({ message }) => (found.message = message));
    if (own !== turn) return;
    if (found && !failed) showOverview(found);
    else if (found?.status === 404 || found?.status === 307 || (failed && !samples.length)) byId("live").hidden = true;
    const idle = worker.ready && `This worker holds ${count(worker.partitions.length, "partition")} and no cell yet. Send it a node.update.`;
    showWorker(worker, failed ? found.message : !found && idle);
    document.body.classList.toggle("stale", failed);
  } catch (error) {
    if (own !== turn) return;
    setStatus("bad", "unreachable", [`The worker doesn't answer (${error.message}). Trying again.`]);
    document.body.classList.add("stale");
  }
  if (paused) fill(byId("status"), "paused").className = "pill";
  else if (!document.hidden) timer = setTimeout(refresh, POLL_MILLIS);
}

function choose(name, value) {
  if (value) chosen.set(name, value);
  else chosen.delete(name);
  if (name === "cell") [samples, cellsAt] = [[], -Infinity];
  history.replaceState(null, "", `#${chosen}`);
  refresh();
}

const nodeAt = (position) => get("page/node", { cell: chosen.get("cell"), position }).catch(() => null);
let pointed = null, pointTimer;

function point(position, { clientX, clientY }) {
  const tip = byId("tip");
  tip.style.left = `${Math.max(0, Math.min(clientX + 16, innerWidth - 380))}px`;
  tip.style.top = `${clientY > innerHeight - 200 ? clientY - 170 : clientY + 16}px`;
  if (position === pointed) return;
  pointed = position;
  clearTimeout(pointTimer);
  if (position === null) return void (tip.hidden = true);
  pointTimer = setTimeout(async () => {
    const node = await nodeAt(position);
    if (node && position === pointed) fill(tip, nodeSummary(node)).hidden = false;
  }, POINT_MILLIS);
}

const details = (kinds, id) => openDetails(chosen.get("cell") ?? "default", kinds, id);
const nodeMap = new NodeMap(byId("map"), point, async (position) => {
  const node = position !== null && (await nodeAt(position));
  if (node) details(["node"], node.node);
});

const queuePager = new QueuePager(refresh);

for (const name of ["cell", "resource", "queue_resource"]) byId(name).addEventListener("change", ({ target }) => choose(name, target.value));
byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("query").value) details(["task", "node", "queue"], byId("query").value);
});
byId("open").addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("cell-name").value) choose("cell", byId("cell-name").value);
});
byId("pause").addEventListener("click", ({ target }) => {
  paused = !paused;
  fill(target, paused ? "Resume" : "Pause").ariaPressed = String(paused);
  refresh();
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("button.link")) details([target.dataset.kind], target.value);
  if (target === byId("close")) byId("details").close();
});
document.addEventListener("visibilitychange", () => document.hidden || paused || refresh());
addEventListener("hashchange", () => location.reload());
refresh();
