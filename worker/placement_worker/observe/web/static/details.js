// One node, task or queue, close up.
import { amount, bar, byId, count, duration, el, fill, get, link, meters, moment, number } from "./dom.js";
import { AMOUNT_HEADINGS, amounts, resourcesOf } from "./queues.js";

const TONES = { ready: "good", placed: "good", cordoned: "warn", draining: "warn", drained: "good", waiting: "warn", down: "bad", silent: "warn", lost: "bad", reclaimed: "warn", queue: "dim" };
const LISTED_TASKS = 100;
const NOT_FOR_ROOM = ["queue_guarantees", "unknown_node", "disruption_budget"]; // causes that no eviction ends

const title = (id, state) => el("h3", el("span.name", id), el(`span.pill.${TONES[state]}`, state));
const chips = (texts) => texts.length > 0 && el("span.chips", texts.map((text) => el("code", text)));
const labels = (pairs = {}) => chips(Object.entries(pairs).map(([key, value]) => `${key}=${value}`));
const needs = (task) => Object.entries(task.resources).map(([name, value]) => `${name} ${amount(name, value)}`);
const table = (headings, rows) =>
  el("table", el("tr", headings.map((text) => el("th", text))), rows.map((row) => el("tr", row.map((cell) => el("td", cell)))));

function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return el("dl", known.map(([name, value]) => [el("dt", name), el("dd", value)]));
}

export function nodeSummary(node) {
  const note = [node.zone, count(node.tasks, "task"), node.stopping && `${number(node.stopping)} stopping`];
  const state = node.drained ? "drained" : node.state;
  return [title(node.node, node.health === "alive" ? state : node.health), el("p.dim", note.filter(Boolean).join(" · ")), meters(node.resources)];
}

async function describeNode(cell, id) {
  const query = { cell, node: id };
  const [node, tasks] = await Promise.all([get("api/node", query), get("api/tasks", { ...query, limit: LISTED_TASKS })]);
  const timed = tasks.items.some((task) => task.ends_by);
  const end = (task) => (timed ? [task.ends_by && moment(task.ends_by)] : []);
  const rows = tasks.items.map((task) => [link("task", task.task), task.job, needs(task).join(", "), ...end(task)]);
  const blockers = node.blockers.map(({ task, attempt, reason, message }) => [reason === "stopping" ? el("span.name", task) : link("task", task), String(attempt), message]);
  return [
    nodeSummary(node),
    facts({
      hostname: node.hostname !== node.node && node.hostname,
      region: node.region,
      "own state": node.health !== "alive" && node.state,
      lease: node.lease && (node.lease < 60 ? `${number(node.lease)}s` : duration(node.lease)),
      labels: labels(node.labels),
      taints: chips(node.taints),
      GPUs: chips(node.gpus.map((share, device) => (node.bad_gpus.includes(device) ? "bad" : `${Math.round(100 * share)}%`))),
      "bad GPUs": node.bad_gpus.join(", "),
      revocable: Object.keys(node.revocable).length > 0 && meters(node.revocable),
      ports: node.ports.capacity && `${number(node.ports.used)} of ${number(node.ports.capacity)}`,
      "reserved for": node.reserved_for && link("task", node.reserved_for),
    }),
    blockers.length > 0 && table(["The drain waits for", "Attempt", "Why"], blockers),
    rows.length > 0 && table(["Task", "Job", "Holds", ...(timed ? ["Must end by"] : [])], rows),
    tasks.total > rows.length && el("p.dim", `and ${number(tasks.total - rows.length)} more`),
  ];
}

async function describeQueue(cell, id) {
  const [queue] = (await get("api/queues", { cell, queue: id, limit: 1 })).items;
  const rows = resourcesOf(queue).map((name) => [name, ...amounts(queue, name)]);
  return [
    title(queue.queue, "queue"),
    facts({
      weight: String(queue.weight),
      "max priority": queue.max_priority?.toString(),
      placed: number(queue.placed),
      waiting: number(queue.waiting),
      "longest wait": queue.waiting && duration(queue.longest_wait),
    }),
    rows.length > 0 && table(["Resource", ...AMOUNT_HEADINGS], rows),
  ];
}

/** A task that was reclaimed has ended or come back as another attempt, so its own facts don't say so. */
async function describeTask(cell, id) {
  const [live, lost] = await Promise.all([describeAttempts(cell, id).catch((error) => error), get("page/reclaim", { cell, task: id })]);
  const ended = live instanceof Error;
  if (ended && !(lost && live.status === 404)) throw live;
  const when = lost && `Attempt ${lost.attempt} was reclaimed at ${moment(lost.time)}, on `;
  const notice = lost && el("p.notice", when, link("node", lost.node), lost.by && [", by ", link("task", lost.by.task)], ". ", lost.message);
  return [...(ended ? [title(id, "reclaimed")] : live), notice];
}

async function describeAttempts(cell, id) {
  const { attempts, why } = await get("api/task", { cell, task: id });
  const mayReclaim = !NOT_FOR_ROOM.includes(why?.explanation.cause);
  const described = attempts.map((task) => [
    title(task.task, task.state),
    facts({
      node: task.node && link("node", task.node),
      "advised to move to": task.moving_to && link("node", task.moving_to),
      attempt: task.attempt,
      job: task.job,
      queue: task.queue && link("queue", task.queue),
      gang: task.gang,
      priority: task.priority,
      labels: labels(task.labels),
      needs: chips(needs(task)),
      updated: task.updated?.join(", "),
      GPUs: task.gpus?.join(", "),
      ports: task.ports?.join(", "),
      arrived: moment(task.arrived),
      "must end by": task.ends_by && moment(task.ends_by),
      deadline: task.deadline && moment(task.deadline),
      reserved: task.reserved && link("node", task.reserved),
      "expected start": task.expected_start && moment(task.expected_start),
      "reclaims from": mayReclaim && task.reclaims_at && moment(task.reclaims_at),
    }),
  ]);
  if (!why) return described;
  const { nodes, closest, members, fit, value, queue, resource } = why.explanation;
  const steps = why.steps.map((step) => [step.rule, number(step.ruled_out), number(step.left), bar(step.left / (nodes || 1))]);
  return [
    ...described,
    el("p.notice", why.message),
    steps.length > 0 && table(["Rule", "Rules out", "Nodes left", ""], steps),
    (closest || members || queue) &&
      facts({
        "held back by": queue && [link("queue", queue), `, on ${resource}`],
        "gang's best try": members && `${number(fit)} of ${count(members, "member")}${value ? `, in ${value}` : ""}`,
        "closest node": closest && link("node", closest.node),
      }),
  ];
}

const DESCRIBE = { task: describeTask, node: describeNode, queue: describeQueue };

/** Shows the first of these kinds of thing that has the id. */
export async function openDetails(cell, kinds, id) {
  const problems = [];
  let content;
  for (const kind of kinds) {
    content ??= await DESCRIBE[kind](cell, id).catch((error) => void problems.push(error.message));
  }
  fill(byId("details-body"), ...(content ?? [...new Set(problems)].map((problem) => el("p", problem))));
  if (!byId("details").open) byId("details").showModal();
}
