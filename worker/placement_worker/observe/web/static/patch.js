// Brings what is on the page up to date in place, so that focus, selection and scrolling outlast an update.
import { el, fill, withAttributes } from "./dom.js";

/** Like `fill`, but an element that has the tag and the key of a new one stays. */
export function patch(element, ...children) {
  const focused = document.activeElement, wasInside = element.contains(focused);
  patchChildren(element, fill(el("div"), ...children));
  if (wasInside && focused !== document.activeElement) {
    const same = () => [...element.querySelectorAll("button")].find((each) => identity(each) === identity(focused));
    (focused.isConnected ? focused : (same() ?? element.closest("[tabindex]")))?.focus({ preventScroll: true });
  }
  return element;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, model) {
  const spare = new Map();
  for (const child of parent.childNodes) spare.set(identity(child), [...(spare.get(identity(child)) ?? []), child]);
  const wanted = [...model.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old && !old.isEqualNode(fresh)) patchNode(old, fresh);
    return old ?? fresh;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patchNode(old, fresh) {
  if (old instanceof Text) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.width = fresh.style.width; // a bar's. The content policy forbids the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

export function options(select, pairs, value) {
  patch(select, pairs.map(([value, text]) => withAttributes(el("option", text), { value })));
  if (select.value !== value) select.value = value;
}
