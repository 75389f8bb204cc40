// The cell's totals, and the trends since the page was opened.
import { byId, fill, meters, number } from "./dom.js";
import { patch } from "./patch.js";

const TREND_POINTS = 60;
let samples = [], sampledCell;

function trend(id, values) {
  const top = Math.max(1, ...values), step = TREND_POINTS / Math.max(1, values.length - 1);
  byId(id).firstChild.setAttribute("points", values.map((value, at) => `${at * step},${19 - (18 * value) / top}`).join(" "));
}

export function showTotals(time, { cell, nodes, node_states, silent, lost, draining, disrupted, placed, waiting, stopping, strategy, seq, resources }) {
  if (cell !== sampledCell) [samples, sampledCell] = [[], cell];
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
  patch(byId("resources"), meters(resources));
}
