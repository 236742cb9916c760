import { byId } from "./dom.js";

const POLL_MS = 400;
const headers = { "Content-Type": "application/json" };
let jobs = 0;

export async function ask(route, body = {}) {
  const response = await fetch(`/api/${route}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("the server has stopped: run solitaire-rl play again");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** From now on, a server that has been started again with other games refuses this page. */
export function holdToEdition(edition) {
  headers.Edition = edition;
}

/** Work that may be long, shown in the row `id` with a way to cancel. Cancelled, it gives null. */
export async function askPatiently(id, route, body) {
  const job = `${Date.now()}-${++jobs}`;
  const [note, bar, cancel] = byId(id).children;
  let isOver = false;
  const poll = setInterval(async () => {
    const progress = await ask(`progress/${job}`).catch(() => null);
    if (isOver || !progress) return;
    byId(id).hidden = false;
    note.textContent = progress.note;
    if (progress.share) bar.value = progress.share;
    else bar.removeAttribute("value");
  }, POLL_MS);
  const cancelled = new Promise((resolve) => {
    cancel.onclick = () => {
      resolve(null);
      ask(`cancel/${job}`);
    };
  });
  try {
    return await Promise.race([ask(route, { ...body, job }), cancelled]);
  } finally {
    isOver = true;
    clearInterval(poll);
    byId(id).hidden = true;
  }
}
