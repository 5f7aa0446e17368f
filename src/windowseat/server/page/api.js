// Every path is relative to the page, so it stays within the page's /u/USER/a/AGENT.

export async function call(path, method = "GET", body = undefined) {
  const headers = sessionStorage.apiKey ? { Authorization: `Bearer ${sessionStorage.apiKey}` } : {};
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: "no-store" }).catch(() => {
    throw new Error("Windowseat does not answer. Is `windowseat serve` still running?");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const refusal = await response.json().catch(() => ({ error: `Windowseat answered with ${response.status}.` }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

const ROOT = location.origin + location.pathname.replace(/(\/u\/[^/]+(\/a\/[^/]+)?)?\/windowseat\/$/, "");

export const baseUrl = (user, agent) =>
  ROOT + (user && `/u/${encodeURIComponent(user)}${agent && `/a/${encodeURIComponent(agent)}`}`);

/** Whose page this is, and that scope's latest requests, oldest first. */
export const known = { user: "", agent: "", agents: [], rows: [], stamp: "" };

/** Returns whether anything has changed. */
export async function refresh() {
  const { stamp, rows } = await call(`inspector/requests?seen=${known.stamp}`);
  if (rows) Object.assign(known, await call("inspector/scope"), { rows, stamp });
  return Boolean(rows);
}
