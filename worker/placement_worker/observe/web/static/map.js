// One canvas for each zone and one square for each node. The levels are those of node_map.py.
import { count, el, fill } from "./dom.js";

const LACKS = 101, CLOSED = 128, DOWN = 255;
const GAP = 18, HEADING = 26, NARROWEST = 150, LARGEST_PITCH = 40, SMALLEST_PITCH = 2;

export class NodeMap {
  #host; #zones = []; #latest;

  /** `point(position, event)` and `choose(position)` get a node's position on the map, or null between nodes. */
  constructor(host, point, choose) {
    this.#host = host;
    host.addEventListener("pointermove", (event) => point(this.#positionAt(event), event));
    host.addEventListener("pointerleave", (event) => point(null, event));
    host.addEventListener("click", (event) => choose(this.#positionAt(event)));
    new ResizeObserver(() => this.#latest && this.#draw()).observe(host);
  }

  show({ zones, levels }) {
    const text = atob(levels), bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    this.#latest = { zones, levels: bytes };
    this.#draw();
  }

  #draw() {
    const { zones, levels } = this.#latest, host = this.#host;
    if (zones.length !== this.#zones.length || !zones.length) {
      this.#zones = zones.map(() => ({ heading: el("h3"), canvas: el("canvas") }));
      const figures = this.#zones.map(({ heading, canvas }) => el("figure", heading, canvas));
      fill(host, zones.length ? figures : el("p.dim", "This cell has no nodes yet. Send a node.update."));
    }
    if (!zones.length || !host.clientWidth) return;
    const { across, width, pitch } = arrange(zones, host.clientWidth, host.clientHeight);
    host.style.gridTemplateColumns = `repeat(${across}, minmax(0, 1fr))`;
    const colours = palette(getComputedStyle(host));
    let first = 0;
    zones.forEach((zone, index) => {
      const columns = Math.max(1, Math.floor(width / pitch));
      const drawn = Object.assign(this.#zones[index], { first, pitch, columns, nodes: zone.nodes });
      const own = levels.subarray(first, (first += zone.nodes));
      const name = zone.merged ? count(zone.merged, "more zone") : zone.name || "no zone";
      fill(drawn.heading, el("span.name", name), el("span.dim", count(zone.nodes, "node"), meanUse(own)));
      paint(drawn, own, colours);
    });
  }

  #positionAt({ target, offsetX, offsetY }) {
    const zone = this.#zones.find(({ canvas }) => canvas === target);
    if (!zone) return null;
    const column = Math.min(zone.columns - 1, Math.max(0, Math.floor(offsetX / zone.pitch)));
    const index = Math.max(0, Math.floor(offsetY / zone.pitch)) * zone.columns + column;
    return index < zone.nodes ? zone.first + index : null;
  }
}

/** The largest squares, and then the most zones side by side, with which everything fits. */
function arrange(zones, fullWidth, fullHeight) {
  let best;
  const fit = Math.max(1, Math.floor(fullWidth / NARROWEST));
  const most = Math.ceil(zones.length / Math.ceil(zones.length / fit)); // six go as 3 and 3, not 5 and 1
  for (let pitch = LARGEST_PITCH; pitch >= SMALLEST_PITCH; pitch--) {
    for (let across = most; across >= 1; across--) {
      const width = (fullWidth - GAP * (across - 1)) / across, columns = Math.max(1, Math.floor(width / pitch));
      let height = -GAP;
      for (let start = 0; start < zones.length; start += across) {
        const nodes = Math.max(...zones.slice(start, start + across).map((zone) => zone.nodes));
        height += GAP + HEADING + pitch * Math.ceil(nodes / columns);
      }
      if (!best || height < best.height) best = { across, width, pitch, height };
      if (height <= fullHeight) return best;
    }
  }
  return best;
}

function palette(style) {
  const colour = (name) => style.getPropertyValue(name).trim();
  const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const stops = [0, 1, 2, 3, 4].map((stop) => channels(colour(`--use-${stop}`)));
  const colours = Array.from({ length: 101 }, (_, percent) => {
    const low = Math.min(3, Math.floor(percent / 25)), part = percent / 25 - low;
    return `rgb(${stops[low].map((value, channel) => Math.round(value + part * (stops[low + 1][channel] - value)))})`;
  });
  return Object.assign(colours, { [LACKS]: colour("--lacks"), [CLOSED]: colour("--closed"), [DOWN]: colour("--bad") });
}

function paint({ canvas, pitch, columns }, levels, colours) {
  const width = columns * pitch, height = Math.ceil(levels.length / columns) * pitch, scale = devicePixelRatio;
  Object.assign(canvas, { width: width * scale, height: height * scale });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  const size = pitch - (pitch >= 14 ? 2 : pitch >= 5 ? 1 : 0);
  const square = (index, colour, inset) => {
    const x = (index % columns) * pitch + inset, y = Math.floor(index / columns) * pitch + inset, side = size - 2 * inset;
    context.fillStyle = colour;
    if (pitch < 9) return context.fillRect(x, y, side, side);
    context.beginPath();
    context.roundRect(x, y, side, side, side / 6);
    context.fill();
  };
  levels.forEach((level, index) => {
    const closed = level >= CLOSED && level !== DOWN;
    square(index, colours[closed ? CLOSED : level], 0);
    if (closed && pitch >= 9) square(index, colours[level - CLOSED], Math.round(size / 4));
  });
}

function meanUse(levels) {
  let sum = 0, counted = 0;
  for (const level of levels) {
    if (level % CLOSED < LACKS) {
      sum += level % CLOSED;
      counted++;
    }
  }
  return counted ? ` · ${Math.round(sum / counted)}%` : "";
}
