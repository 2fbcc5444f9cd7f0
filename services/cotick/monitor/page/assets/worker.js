// A service worker for the page's own address. Once the run and its server have ended, a reload gets
// the copy that the page has kept.

addEventListener("install", () => skipWaiting());

addEventListener("fetch", (event) => {
  const { mode, url } = event.request;
  if (mode === "navigate")
    event.respondWith(fetch(url).catch(async () => (await caches.match(url)) ?? Response.error()));
});
