// Calling the REST API, and the addresses of pages.

/** Empty values are left out, and a list repeats its name. */
function queryOf(params) {
  const pairs = Object.entries(params ?? {}).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  const query = new URLSearchParams(pairs.filter(([, each]) => each != null && each !== ""));
  return query.size ? `?${query}` : "";
}

export const address = (page, params) => `#/${page}${queryOf(params)}`;

/** Give the present state an address, without drawing the page again. */
export function remember(page, params) {
  const next = address(page, params);
  history[next === location.hash ? "replaceState" : "pushState"]({ isOwn: true }, "", next);
}

/** SQL that came in someone else's link must wait for a click. */
export const mayRun = (sql) => !sql || history.state?.isOwn;

export const redraw = () => window.dispatchEvent(new HashChangeEvent("hashchange"));

export const objectPath = (table, rest) =>
  `objects/${encodeURIComponent(table)}${rest ? `/${rest}` : ""}`;

async function send(path, { params, body, method = body ? "POST" : "GET" }) {
  const isJson = body && !(body instanceof Blob);
  const response = await fetch(`/api/${path}${queryOf(params)}`, {
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: isJson ? { "Content-Type": "application/json" } : {},
  }).catch(() => {
    const hint = "Check that `sqldi ui` is still running.";
    throw Object.assign(new Error("The server does not answer."), { hint });
  });
  if (response.ok) return response;
  const { message, hint } = await response.json().catch(() => ({ message: response.statusText }));
  throw Object.assign(new Error(message), { hint, status: response.status });
}

export async function call(path, options = {}) {
  const response = await send(path, options);
  return response.status === 204 ? null : response.json();
}

export async function download(path, options, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send(path, options)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
