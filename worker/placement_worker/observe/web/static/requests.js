// Asking the worker. Every failure is an Error in words; one that the worker answered has a `status`.

export async function get(path, query = {}) {
  const options = { signal: AbortSignal.timeout(15000), redirect: "manual" }; // the page may fetch only from its origin
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => null);
  if (response?.type === "opaqueredirect") throw Object.assign(new Error("Another worker holds this cell."), { status: 307 });
  const body = await response?.json().catch(() => undefined); // a proxy in front of a worker that is down sends HTML
  if (body === undefined) throw new Error("The worker doesn't answer. The page keeps trying.");
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}
