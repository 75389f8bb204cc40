// The ways to other workers' cells. The page never fetches from another worker: it goes there.
import { count, el } from "./dom.js";
import { get } from "./requests.js";

const here = new URL(".", location.href).href;

/** Opens the same view on the cell's owner. Behind a load balancer, the owner itself may be the one to answer. */
export async function goToOwner(chosen, stillWanted) {
  const { url } = await get("page/owner", { cell: chosen.get("cell") });
  if (url && new URL(url).href !== here && stillWanted()) location.replace(`${url}#${chosen}`);
}

export function workerLinks(workers) {
  return workers.map(({ url, partitions }) => {
    const text = url.replace(/^https?:\/\/|\/$/g, "");
    const anchor = Object.assign(el("a", text), { href: url, title: count(partitions.length, "partition") });
    if (anchor.href === here) anchor.ariaCurrent = "page";
    return anchor;
  });
}
