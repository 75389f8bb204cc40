// Why tasks wait, and the recent decisions.
import { bar, byId, el, keyed, link, moment, number, toned, visible } from "./dom.js";
import { patch } from "./patch.js";

export function showReasons(groups) {
  const total = groups.reduce((sum, group) => sum + group.tasks, 0);
  const rows = groups.map(({ title, tasks, message, example }) => {
    const heading = el("div", el("b", title), bar(tasks / total), el("b.figure", number(tasks)));
    return keyed(title, el("li", heading, el("p.dim", example && [link("task", example), " "], message)));
  });
  patch(byId("reasons"), rows.length ? rows : el("li.dim", "Nothing is waiting."));
}

function describe({ type, task, node, reason, message, by, to }) {
  if (type === "node.status") return [toned(reason), el("span", "node ", link("node", node))];
  const what = reason && `${reason.replaceAll("_", " ")} `;
  const where = node && [to ? "from " : reason ? "on " : "→ ", link("node", node), to && [" to ", link("node", to)]];
  const note = el("span.dim", what, by && ["by ", link("task", by), " "], where);
  const words = message && Object.assign(el("span.dim.message", message), { title: visible(message) });
  return [toned(type.split(".")[1]), el("span", task && [link("task", task), " "], note, words && [node && " ", words])];
}

let reading = null; // the row that has the focus, or will have it back from the panel
document.addEventListener("focusin", ({ target }) => {
  if (!target.closest("dialog")) reading = target.closest("#recent li")?.dataset.key;
});

export function showRecent(entries) {
  const keys = entries.map((entry) => JSON.stringify(entry));
  if (reading && !keys.includes(reading)) keys.push(reading); // it stays while newer ones push it out
  const rows = keys.map((key) => {
    const entry = JSON.parse(key);
    return keyed(key, el("li", el("time.dim", moment(entry.time)), describe(entry)));
  });
  patch(byId("recent"), rows.length ? rows : el("li.dim", "None since this worker took the cell."));
}
