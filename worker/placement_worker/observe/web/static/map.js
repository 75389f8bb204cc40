// One canvas for each zone and one square for each node. The levels are those of node_map.py.
import { count, el, fill, visible } from "./dom.js";
import { patch } from "./patch.js";

const LACKS = 101, CLOSED = 128, DOWN = 255;
const GAP = 18, HEADING = 42, NARROWEST = 140, LARGEST_PITCH = 40, TOUCHABLE_PITCH = 24, SMALLEST_PITCH = 2;

export class NodeMap {
  #host; #point; #zones = []; #latest;
  #pointer = null; // its last event over the map
  #cursor = el("i.cursor"); #cursorId = null; #byKeys = false; #dismissed = false;

  /** `point(id, place, byKeys)` and `choose(id)` get the node that is drawn there. `point` gets null between nodes. */
  constructor(host, point, choose) {
    [this.#host, this.#point] = [host, point];
    const follow = (pointer, byKeys) => {
      [this.#pointer, this.#byKeys, this.#dismissed] = [pointer, byKeys, false];
      this.#mark();
    };
    const open = (id) => {
      if (id === undefined) return;
      choose((this.#cursorId = id));
      this.#dismiss();
    };
    host.addEventListener("pointermove", (event) => follow(event, false));
    host.addEventListener("pointerleave", () => follow(null, this.#byKeys));
    host.addEventListener("click", (event) => open(this.#idAt(event)));
    host.addEventListener("focus", () => follow(this.#pointer, host.matches(":focus-visible")));
    host.addEventListener("blur", () => follow(null, false));
    host.addEventListener("keydown", (event) => {
      if (event.key === "Escape") return this.#dismiss();
      if (!this.#zones.length || event.altKey || event.ctrlKey || event.metaKey) return;
      const opens = event.key === "Enter" || event.key === " ", next = opens ? this.#position : this.#after(event.key);
      if (next === undefined) return;
      event.preventDefault();
      this.#cursorId = this.#latest.ids[next] ?? this.#cursorId;
      follow(null, true);
      this.#cursor.scrollIntoView({ block: "nearest" });
      if (opens) open(this.#cursorId);
      else this.#mark(); // it may have scrolled
    });
    new ResizeObserver(() => this.#latest && requestAnimationFrame(() => this.#draw())).observe(host);
  }

  show({ zones, levels }, ids) {
    const text = atob(levels), bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    this.#latest = { zones, levels: bytes, ids };
    this.#draw();
  }

  #draw() {
    const { zones, levels } = this.#latest, host = this.#host;
    if (zones.length !== this.#zones.length || !zones.length) {
      this.#zones = zones.map(() => ({ heading: el("h3"), canvas: el("canvas") }));
      const figures = this.#zones.map(({ heading, canvas }) => el("figure", heading, el("div", canvas)));
      fill(host, zones.length ? figures : el("p.dim", "This cell has no nodes yet. Send a node.update."));
    }
    if (zones.length && host.clientWidth) {
      const names = zones.map((zone) => (zone.merged ? count(zone.merged, "more zone") : zone.name || "no zone"));
      const height = parseFloat(getComputedStyle(host).maxHeight) || host.clientHeight; // on a phone it takes what it needs
      const { across, width, pitch } = arrange(zones, host.clientWidth, height, widest(names, this.#zones[0].heading));
      host.style.gridTemplateColumns = `repeat(${across}, minmax(0, 1fr))`;
      const colours = palette(getComputedStyle(host));
      let first = 0;
      zones.forEach((zone, index) => {
        const columns = Math.max(1, Math.floor(width / pitch));
        const drawn = Object.assign(this.#zones[index], { first, pitch, columns, nodes: zone.nodes });
        const own = levels.subarray(first, (first += zone.nodes));
        patch(drawn.heading, el("span", names[index]), el("span.dim", count(zone.nodes, "node"), meanUse(own)));
        paint(drawn, own, colours);
      });
    }
    this.#mark();
  }

  /** The cursor stays on its node when others join or leave. */
  get #position() {
    return Math.max(0, this.#latest.ids.indexOf(this.#cursorId));
  }

  #zoneAt(position) {
    return this.#zones.find(({ first, nodes }) => position < first + nodes);
  }

  #after(key) {
    const at = this.#position, { first, nodes, columns } = this.#zoneAt(at), end = first + nodes;
    const onLastRow = Math.floor((at - first) / columns) === Math.floor((nodes - 1) / columns);
    return {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: Math.max(at - columns, first - 1),
      ArrowDown: onLastRow ? end : Math.min(at + columns, end - 1),
      PageUp: this.#zoneAt(first - 1).first,
      PageDown: end,
      Home: 0,
      End: this.#latest.ids.length - 1,
    }[key];
  }

  #dismiss() {
    this.#dismissed = true;
    this.#point(null);
  }

  /** Says which node is under the pointer or the cursor now. */
  #mark() {
    const zone = this.#byKeys && this.#latest && this.#zoneAt(this.#position);
    if (!zone) {
      this.#cursor.remove();
      const id = this.#pointer && !this.#dismissed ? this.#idAt(this.#pointer) : null;
      return this.#point(id ?? null, this.#pointer, false);
    }
    const { first, columns, pitch, canvas } = zone, index = this.#position - first, side = `${pitch}px`;
    this.#cursorId = this.#latest.ids[this.#position];
    Object.assign(this.#cursor.style, { left: `${(index % columns) * pitch}px`, top: `${Math.floor(index / columns) * pitch}px`, width: side, height: side });
    canvas.after(this.#cursor);
    const { right, bottom } = this.#cursor.getBoundingClientRect();
    this.#point(this.#dismissed ? null : this.#cursorId, { clientX: right, clientY: bottom }, true);
  }

  #idAt({ target, clientX, clientY }) {
    const zone = this.#zones.find(({ canvas }) => canvas === target);
    if (!zone) return undefined;
    const { left, top } = target.getBoundingClientRect();
    const column = Math.min(zone.columns - 1, Math.max(0, Math.floor((clientX - left) / zone.pitch)));
    const index = Math.max(0, Math.floor((clientY - top) / zone.pitch)) * zone.columns + column;
    return index < zone.nodes ? this.#latest.ids[zone.first + index] : undefined;
  }
}

const ruler = document.createElement("canvas").getContext("2d");

function widest(names, heading) {
  const { fontWeight, fontSize, fontFamily } = getComputedStyle(heading);
  ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
  return Math.max(...names.map((name) => ruler.measureText(visible(name)).width));
}

/** The largest squares, and then the most zones side by side, with which everything fits. */
function arrange(zones, fullWidth, fullHeight, nameWidth) {
  let best;
  const fit = Math.max(1, Math.floor((fullWidth + GAP) / (Math.max(NARROWEST, nameWidth) + GAP)));
  const most = Math.ceil(zones.length / Math.ceil(zones.length / fit)); // six go as 3 and 3, not 5 and 1
  for (let pitch = LARGEST_PITCH; pitch >= SMALLEST_PITCH; pitch--) {
    for (let across = most; across >= 1; across--) {
      const width = (fullWidth - GAP * (across - 1)) / across, columns = Math.max(1, Math.floor(width / pitch));
      let height = -GAP;
      for (let start = 0; start < zones.length; start += across) {
        const nodes = Math.max(...zones.slice(start, start + across).map((zone) => zone.nodes));
        height += GAP + HEADING + pitch * Math.ceil(nodes / columns);
      }
      if (height <= fullHeight) return { across, width, pitch };
      const wraps = zones.some((zone) => zone.nodes > columns); // else smaller ones would save next to nothing
      if (!best || (height < best.height && (wraps || pitch >= TOUCHABLE_PITCH))) best = { across, width, pitch, height };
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
