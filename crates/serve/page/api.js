// Calls to the server, and the session that they carry.

/** @type {Session | null} */
export let session = null;

/** @param {Role} role */
export function may(role) {
  const order = ["viewer", "operator", "admin"];
  return order.indexOf(session?.user.role ?? "") >= order.indexOf(role);
}

/** Draws the current page again. */
export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));

/**
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 */
export async function request(method, path, body, signal) {
  const isFile = body instanceof Blob;
  const kind = isFile ? "application/octet-stream" : "application/json";
  const headers = { "content-type": kind, "x-csrf-token": session?.csrf_token ?? "" };
  const options = { method, headers, body: isFile ? body : JSON.stringify(body), signal };
  const reply = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("the server does not answer. Try again in a moment");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && session) {
    session = null;
    refresh();
  }
  const refusal = await reply.json().catch(() => ({ error: `the server answered ${reply.status}` }));
  throw new Error(refusal.error, { cause: reply.status });
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export async function call(method, path, body) {
  const reply = await request(method, path, body);
  return reply.status === 204 ? null : reply.json();
}

/** @param {string} path */
export const get = (path) => call("GET", path);

/** Roles can change at any time, so every page asks. */
export async function loadSession() {
  session = await get("session").catch((error) => (error.cause === 401 ? null : Promise.reject(error)));
}

/** @param {number} seconds */
export const pause = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));
