// Keeps the page fresh. The controller renders and escapes everything, so the page also works without this.
const REFRESH_MS = 3000;
const PATIENCE_MS = 10000;

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const [shown, next] = [document, fresh].map((page) => page.querySelector("main"));
  if (!next) throw new Error("not a status page");
  // Replacing the page would take away what the reader has selected or tabbed to.
  const inUse = !getSelection().isCollapsed || shown.querySelector(":focus-visible");
  if (!inUse && !shown.isEqualNode(next)) shown.replaceWith(next);
  document.title = fresh.title;
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, REFRESH_MS);
}

setTimeout(keepFresh, REFRESH_MS);
