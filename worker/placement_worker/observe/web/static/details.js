// One node, task, job or queue, close up. Each is made from an answer of details.py.
import { count, duration, el, keyed, link, meters, moment, needs, number, percent, stateOf, tone, toned } from "./dom.js";
import { AMOUNT_HEADINGS, amounts, resourcesOf } from "./queues.js";
import { table } from "./table.js";

const NOT_FOR_ROOM = ["queue_guarantees", "unknown_node", "disruption_budget"]; // causes that no eviction ends

export const title = (id, state) => el("h2.title", el("span", id), el(`span.pill.${tone(state)}`, state));
const chips = (texts) => texts.length > 0 && el("span.chips", texts.map((text) => el("code", text)));
const labels = (pairs = {}) => chips(Object.entries(pairs).map(([key, value]) => `${key}=${value}`));
const figure = (text) => ({ text, figure: true });

function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return known.length > 0 && el("dl", known.map(([name, value]) => [keyed(name, el("dt", name)), keyed(name, el("dd", value))]));
}

export function nodeSummary(node) {
  const note = [`weighted usage ${percent(node.usage)}`, node.zone, count(node.tasks, "task"), node.stopping && `${number(node.stopping)} stopping`];
  return [title(node.node, stateOf(node)), el("p.dim", note.filter(Boolean).join(" · ")), meters(node.resources)];
}

/** `of` is the kind of thing whose tasks these are, which needs no column. */
function taskTable({ items }, of) {
  const mixed = of === "job" || items.some((task) => task.state !== "placed");
  const columns = ["Task", "State", { text: "Job", wide: true }, { text: "Node", wide: true }, of === "job" ? "Needs" : "Holds", "Must end by", { text: "Why", wide: true }];
  const row = (task) => [
    link("task", task.task), mixed && toned(task.state), of !== "job" && task.job && link("job", task.job),
    of !== "node" && task.node && link("node", task.node), needs(task.resources).join(", "), task.ends_by && moment(task.ends_by), task.title,
  ];
  return table(columns, items.map(row));
}

function describeNode(id, { node, blockers, tasks }) {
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
    table(
      ["The drain waits for", "Attempt", { text: "Why", wide: true }],
      blockers.map(({ task, attempt, message }) => [link("task", task), String(attempt), message]),
    ),
    taskTable(tasks, "node"),
  ];
}

function describeJob(id, { job, tasks }) {
  return [
    title(id, "job"),
    facts({
      placed: `${number(job.placed)}, on ${count(job.nodes, "node")}`,
      waiting: number(job.waiting),
      "longest wait": job.waiting && duration(job.longest_wait),
      stopping: job.stopping,
      queue: el("span.chips", job.queues.map((queue) => link("queue", queue))),
      holds: chips(needs(job.resources)),
    }),
    taskTable(tasks, "job"),
  ];
}

function describeQueue(id, queue) {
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
    table(["Resource", ...AMOUNT_HEADINGS.map(figure)], rows),
  ];
}

const endOf = ({ type, reason }) => (reason === "reclaimed" ? reason : type.split(".")[1]);

function describeEnding(ending) {
  const { attempt, time, node, by, reason, message } = ending, end = endOf(ending);
  const who = end === "rejected" ? "An event about it" : `Attempt ${attempt}`;
  const why = reason !== end && ` (${reason.replaceAll("_", " ")})`;
  const what = [`${who} ${end === "failed" ? end : `was ${end}`}`, why, ` at ${moment(time)}`];
  return keyed(`${end} ${time}`, el("p.notice", what, node && [", on ", link("node", node)], by && [", by ", link("task", by)], ". ", message));
}

function describeTask(id, { attempts, why, stopping, endings, reclaim }) {
  // A reclaim is remembered for longer than other endings.
  const forgotten = reclaim && !endings.some(({ reason }) => reason === "reclaimed");
  const ends = forgotten ? [...endings, { ...reclaim, type: "task.evicted", reason: "reclaimed", by: reclaim.by?.task }] : endings;
  const last = ends.find((ending) => endOf(ending) !== "rejected") ?? ends[0];
  const stops = stopping.map(({ attempt, node }) => el("p", `Attempt ${attempt} is stopping on `, link("node", node), ", and has not been released."));
  return [attempts.length ? describeAttempts(attempts, why) : title(id, last ? endOf(last) : "stopping"), stops, ends.map(describeEnding)];
}

function describeAttempts(attempts, why) {
  const mayReclaim = !NOT_FOR_ROOM.includes(why?.explanation.cause);
  const described = attempts.map((task) => [
    title(task.task, task.state),
    facts({
      node: task.node && link("node", task.node),
      "advised to move to": task.moving_to && link("node", task.moving_to),
      attempt: task.attempt,
      job: task.job && link("job", task.job),
      queue: task.queue && link("queue", task.queue),
      gang: task.gang,
      priority: task.priority,
      labels: labels(task.labels),
      needs: chips(needs(task.resources)),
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
  const { closest, members, fit, value, queue, resource } = why.explanation;
  const steps = why.steps.map((step) => [step.rule, number(step.ruled_out), number(step.left)]);
  return [
    ...described,
    el("p.notice", why.message),
    table(["Rule", figure("Rules out"), figure("Nodes left")], steps),
    (closest || members || queue) &&
      facts({
        "held back by": queue && [link("queue", queue), `, on ${resource}`],
        "gang's best try": members && `${number(fit)} of ${count(members, "member")}${value ? `, in ${value}` : ""}`,
        "closest node": closest && link("node", closest.node),
      }),
  ];
}

export const DESCRIBE = { task: describeTask, node: describeNode, job: describeJob, queue: describeQueue };
