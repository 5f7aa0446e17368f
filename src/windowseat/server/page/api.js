// Every path is relative to the page, so it stays within the page's /u/USER/a/AGENT.

const SILENT_MS = 5000;

/** Whose page this is, the server's clock, and that scope's latest requests, oldest first. */
export const known = {};

export const forgetAll = () => Object.assign(known, { user: "", agent: "", now: 0, rows: [], stamp: "" });
forgetAll();

/** Asks the page to look again now, not at its next second. */
export const wake = () => dispatchEvent(new Event("wake"));

/** `owner` is whose memory is meant. The server does nothing if by now the page stands for somebody else. */
export async function send(path, { method = "GET", owner, query, body, signal } = {}) {
  const headers = sessionStorage.apiKey ? { Authorization: `Bearer ${sessionStorage.apiKey}` } : {};
  const url = `inspector/${path}?${new URLSearchParams({ ...owner, ...query })}`;
  const content = body instanceof File ? body : JSON.stringify(body);
  const response = await fetch(url, { method, headers, body: content, signal, cache: "no-store" }).catch(unanswered);
  if (response.ok) return response;
  const refusal = await response
    .json()
    .catch(() => ({ error: `The server before Windowseat answered with ${response.status}.` }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const call = async (path, options) => (await send(path, options)).json().catch(unanswered);

export function unanswered({ name }) {
  const isHung = name === "TimeoutError";
  const cause = isHung
    ? `Windowseat has not answered for ${SILENT_MS / 1000} seconds.`
    : "Windowseat cannot be reached.";
  throw Object.assign(new Error(`${cause} Is “windowseat serve” still running?`), { isHung });
}

export async function refresh() {
  const { rows, ...state } = await call("requests", {
    query: { seen: known.stamp },
    signal: AbortSignal.timeout(SILENT_MS),
  });
  Object.assign(known, state, rows && { rows });
}

/** Makes `draw` a view's update, which does nothing while the requests stand still. */
export function onNews(draw) {
  let drawn;
  return async () => {
    const { stamp, rows } = known;
    if (drawn !== stamp || rows.some((row) => row.seconds === null)) await draw();
    drawn = stamp;
  };
}

const ROOT = location.origin + location.pathname.replace(/(\/u\/[^/]+(\/a\/[^/]+)?)?\/windowseat\/$/, "");

export const baseUrl = (user, agent) =>
  ROOT + (user && `/u/${encodeURIComponent(user)}${agent && `/a/${encodeURIComponent(agent)}`}`);
