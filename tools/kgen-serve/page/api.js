// The server. Addresses are relative, so each carries the page's own token.

const POLL_MILLISECONDS = 250;

async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("kgen-serve does not answer. Start it again and open its new address; your text is kept.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : (await response.text()).trim());
}

export const get = async (path) => (await send(path)).json();

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export const getStage = async (id, stage) => (await send(`jobs/${id}/stages/${stage}`)).blob();

export const isUnfinished = (job) => job.state === "queued" || job.state === "running";

/** Yields a job's record again and again, until it has finished. */
export async function* follow(id) {
  while (true) {
    const job = await get(`jobs/${id}`);
    yield job;
    if (!isUnfinished(job)) return;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}
