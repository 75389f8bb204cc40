// Polls the worker while the tab is in view, and keeps the page in step with it.
import { showReasons, showRecent } from "./activity.js";
import { byId, count, el, fill, link, number, percent, tone, visible } from "./dom.js";
import { Lists } from "./lists.js";
import { NodeMap } from "./map.js";
import { Panel } from "./panel.js";
import { options, patch } from "./patch.js";
import { Queues } from "./queues.js";
import { get } from "./requests.js";
import { Tip } from "./tip.js";
import { showTotals } from "./totals.js";
import { goToOwner, workerLinks } from "./workers.js";

const POLL_MILLIS = 1000, CELLS_MILLIS = 5000;

const chosen = new URLSearchParams(location.hash.slice(1)); // the cell, view, resource and panel, so that a link can be shared
let cells = [], cellsAt = -Infinity, paused = false, timer, turn = 0, shownCell;
let drawn = { layout: "", ids: [] }; // the map's nodes, which the worker sends only when they change

function setStatus(colour, text, notices) {
  patch(byId("status"), paused ? "paused" : text).className = paused ? "pill" : `pill ${colour}`;
  patch(byId("notices"), notices.map((notice) => el("p.notice", notice)));
}

function showWorker({ ready, partitions }, notice) {
  const trouble = partitions.flatMap(({ partition, state, problem, suspended_cells }) => [
    problem && `Partition ${partition} is ${state}: ${problem}`,
    suspended_cells.length > 0 && `Rounds are suspended in ${suspended_cells.join(", ")}. The log has the fault.`,
  ]);
  const dot = ({ partition, state, lag }) =>
    Object.assign(el(`i.${tone(state)}`), { title: `partition ${partition}: ${state}, lag ${number(lag)}` });
  patch(byId("partitions"), partitions.map(dot));
  const lag = partitions.reduce((sum, partition) => sum + partition.lag, 0);
  const state = ready ? "live" : (partitions.find(({ state }) => state !== "serving")?.state ?? "waiting for Kafka");
  const text = state.replace("_", " ") + (lag >= 100 ? ` · ${number(lag)} behind` : "");
  setStatus(ready ? "good" : tone(state) === "bad" ? "bad" : "warn", text, [...trouble, notice].filter(Boolean));
}

function showCell({ overview, queuePage, list }) {
  const { time, summary, map, waiting, recent } = overview;
  [byId("live").hidden, shownCell, drawn] = [false, summary.cell, { layout: overview.layout, ids: overview.ids }];
  document.title = `${visible(summary.cell)} · placement-worker`;
  showTotals(time, summary);
  const names = Object.keys(summary.resources), resource = chosen.get("resource");
  options(byId("resource"), [["", "weighted usage"], ...names.map((name) => [name, name])], names.includes(resource) ? resource : "");
  const fullest = map.fullest.map(([node, share]) => el("span", link("node", node), ` ${percent(share)}`));
  patch(byId("fullest"), fullest.length > 0 && [el("span.dim", "Fullest"), fullest]);
  showReasons(waiting);
  showRecent(recent);
  queues.show(queuePage, overview, chosen.get("queue_resource"));
  nodeMap.show(map, drawn.ids);
  if (list) lists.show(list, overview);
}

async function askCell() {
  const cell = chosen.get("cell"), { layout, ids } = drawn;
  const query = { cell, ...(chosen.has("resource") && { resource: chosen.get("resource") }) };
  const [overview, list] = await Promise.all([get("page/overview", { ...query, layout }), lists.ask(cell)]);
  const queuePage = !list && overview.queues.total > 0 && (await get("page/queues", { ...query, ...queues.query }));
  return { overview: { ...overview, ids: overview.ids ?? ids }, queuePage, list };
}

async function listCells() {
  if (cells.length && performance.now() - cellsAt < CELLS_MILLIS) return;
  const [{ items }, { workers }] = await Promise.all([get("api/cells", { limit: 1000 }), get("api/workers")]);
  cells = items;
  if (workers.length) patch(byId("worker-links"), workerLinks(workers));
  if (workers.some(({ self }) => !self)) byId("workers").hidden = false;
  cellsAt = performance.now();
  if (!chosen.has("cell") && cells.length) chosen.set("cell", cells.reduce((a, b) => (b.nodes > a.nodes ? b : a)).cell);
  const pairs = cells.map(({ cell }) => [cell, cell]), cell = chosen.get("cell");
  if (cell !== null && !cells.some((one) => one.cell === cell)) pairs.unshift([cell, cell]);
  options(byId("cell"), pairs, cell ?? "");
}

async function refresh() {
  const own = ++turn;
  let now;
  clearTimeout(timer);
  try {
    await listCells();
    const [worker, found] = await Promise.all([get("api/worker"), chosen.has("cell") && askCell().catch((error) => error)]);
    if (own !== turn) return;
    const failed = found instanceof Error;
    if (found.status === 307) await goToOwner(chosen, () => own === turn).catch(({ message }) => (found.message = message));
    if (own !== turn) return;
    if (found && !failed) showCell(found);
    else if (found.status === 404 || found.status === 307 || shownCell !== chosen.get("cell")) byId("live").hidden = true;
    const idle = worker.ready && `This worker holds ${count(worker.partitions.length, "partition")} and no cell yet. Send it a node.update.`;
    showWorker(worker, failed ? found.message : !found && idle);
    document.body.classList.toggle("stale", failed);
    now = found.overview?.time;
  } catch (error) {
    if (own !== turn) return;
    setStatus("bad", "unreachable", [error.message]);
    document.body.classList.add("stale");
  }
  await Promise.all([panel.refresh(now), tip.refresh()]);
  if (own === turn && !paused && !document.hidden) timer = setTimeout(refresh, POLL_MILLIS);
}

function remember(values) {
  const before = String(chosen);
  for (const [name, value] of Object.entries(values)) {
    if (value) chosen.set(name, value);
    else chosen.delete(name);
  }
  if (String(chosen) !== before) history.replaceState(null, "", `#${chosen}`);
}

function choose(name, value) {
  remember({ [name]: value });
  if (name === "cell") cellsAt = -Infinity;
  if (name === "cell" || name === "view") lists.open(chosen.get("view"));
  refresh();
}

const panel = new Panel(chosen, (kind, id) => remember({ kind, id }));
const tip = new Tip(chosen), lists = new Lists(refresh), queues = new Queues(refresh);
const nodeMap = new NodeMap(byId("map"), (...where) => tip.point(...where), (id) => panel.open("node", id));

for (const name of ["cell", "resource", "queue_resource"]) byId(name).addEventListener("change", ({ target }) => choose(name, target.value));
for (const tab of byId("views").children) tab.addEventListener("click", () => choose("view", tab.value));
byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  if (byId("query").value) panel.open(null, byId("query").value);
});
byId("open").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("cell-name").value;
  if (typed.trim()) choose("cell", cells.some(({ cell }) => cell === typed) ? typed : typed.trim());
});
byId("pause").addEventListener("click", ({ target }) => {
  paused = !paused;
  fill(target, paused ? "Resume" : "Pause");
  if (!paused) return refresh();
  turn++; // an answer that is on its way must not change what is in view
  clearTimeout(timer);
  patch(byId("status"), "paused").className = "pill";
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button.link");
  if (button) panel.open(button.dataset.kind, button.value);
});
document.addEventListener("visibilitychange", () => document.hidden || paused || refresh());
addEventListener("hashchange", () => location.reload());
lists.open(chosen.get("view"));
if (chosen.has("id")) panel.open(chosen.get("kind"), chosen.get("id"));
refresh();
