// The live page's side of its server: news, commands, and the copy that outlives the server.

const POLL_MS = 150,
  RETRY_MS = 1500;
const MOST_CHARACTERS = 16e6; // of news; then it starts again from the server's thinned history
const ANSWER_SHOWN_MS = 8000;
const token = new URLSearchParams(location.search).get("token");
const KEPT_NEWS = `kept${location.search}`;

const contact = { lost: false, awaitsLast: false, answer: "", cursor: "", received: 0, queue: Promise.resolve() };

async function ask(path, options = {}) {
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function tell(answer) {
  contact.answer = answer;
  clearTimeout(contact.answerTimer);
  contact.answerTimer = setTimeout(() => redraw((contact.answer = "")), ANSWER_SHOWN_MS);
  redraw();
}

async function command(fields) {
  const body = JSON.stringify({ ...fields, by: "the page" });
  reader.choose({ chosenTime: null });
  try {
    const reply = await ask("command", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    tell(JSON.parse(reply).error ?? "");
  } catch (error) {
    tell(error.message);
  }
}

/** One request at a time, since each goes on from the last. */
function fetchNews(query = "") {
  return (contact.queue = contact.queue.then(async () => {
    const wasLost = contact.lost;
    try {
      const text = await ask(`news?since=${contact.received > MOST_CHARACTERS ? "" : contact.cursor}${query}`),
        news = JSON.parse(text);
      if (!contact.cursor) keepPage().catch(console.warn);
      if (news.afresh) [store, contact.received] = [new Store(), 0];
      else contact.received += text.length;
      store.take(news);
      Object.assign(contact, { cursor: news.cursor, lost: false });
    } catch {
      contact.lost = true;
      if (!wasLost) await (contact.cursor ? keepNews() : recallNews()).catch(console.warn);
    }
    redraw();
  }));
}

/** The server answers this when it is about to end, whether or not the page is in sight. */
async function awaitLastNews() {
  contact.awaitsLast = true;
  const outcome = await ask("last").catch(() => null);
  if (outcome) {
    store.take(JSON.parse(outcome));
    for (let before = null; before !== contact.cursor && !contact.lost; ) {
      before = contact.cursor;
      await fetchNews("&last");
      if (store.behind === null) break;
    }
    await keepNews().catch(console.warn);
    drawTitle();
  }
  setTimeout(() => (contact.awaitsLast = false), RETRY_MS);
}

async function followRun() {
  do {
    await fetchNews();
    if (!contact.lost && !contact.awaitsLast) awaitLastNews();
    const isCatchingUp = store.behind !== null && !store.on_the_bus && !contact.lost;
    const pause = isCatchingUp ? 10 : contact.lost || store.summary ? RETRY_MS : POLL_MS;
    await new Promise((resume) => setTimeout(resume, pause));
    while (document.hidden)
      await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  } while (isLive);
}

// A browser has `caches` and service workers only on this machine's own addresses, and with TLS.

async function keepPage() {
  if (!navigator.serviceWorker) return;
  await caches.delete("cotick"); // of an earlier run on this port
  await (await caches.open("cotick")).add(location.href);
  const address = `worker${location.search}`,
    policy = globalThis.trustedTypes?.createPolicy("worker", { createScriptURL: () => address });
  await navigator.serviceWorker.register(policy?.createScriptURL("") ?? address, { scope: `./${location.search}` });
}

async function keepNews() {
  await (await globalThis.caches?.open("cotick"))?.put(KEPT_NEWS, new Response(JSON.stringify(store)));
}

async function recallNews() {
  const kept = await globalThis.caches?.match(KEPT_NEWS);
  if (kept) store.take(await kept.json());
}
