// Keeps the page fresh. The controller renders and escapes everything, so the page also works without this.
const REFRESH_MS = 3000;
const PATIENCE_MS = 5000;
const STATE = ["main", "#as-of"];

// Changes only what differs, so that the reader keeps a selection, the focus and what is unfolded.
function update(shown, next) {
  if (shown.isEqualNode(next)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) return updateText(shown, next.data);
  for (const name of new Set([...shown.getAttributeNames(), ...next.getAttributeNames()])) {
    if (name === "open" || shown.getAttribute(name) === next.getAttribute(name)) continue;
    if (next.hasAttribute(name)) shown.setAttribute(name, next.getAttribute(name));
    else shown.removeAttribute(name);
  }
  const unused = new Set(shown.childNodes);
  const children = [...next.childNodes].map((child) => {
    const twin = [...unused].find((old) => old.nodeName === child.nodeName && old.id === child.id);
    if (!twin) return child;
    unused.delete(twin);
    update(twin, child);
    return twin;
  });
  unused.forEach((old) => old.remove());
  children.forEach((child, index) => {
    if (shown.childNodes[index] !== child) shown.insertBefore(child, shown.childNodes[index] ?? null);
  });
}

function updateText(node, text) {
  let same = 0;
  while (same < text.length && text[same] === node.data[same]) same++;
  node.replaceData(same, node.length - same, text.slice(same));
}

function show(page, parts) {
  const focused = document.activeElement;
  for (const part of parts) update(document.querySelector(part), page.querySelector(part));
  focused?.focus({ preventScroll: true }); // an element that has moved loses it
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

// The tab remembers its last state, which a reload during an outage would otherwise lose.
function remember(html) {
  sessionStorage.clear();
  sessionStorage.setItem(location.search, html);
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const html = await reply.text();
  const page = parse(html);
  if (!page.querySelector("#banner")) throw new Error("not a status page");
  show(page, reply.ok ? [...STATE, "#banner"] : ["#banner"]);
  document.title = page.title;
  if (reply.ok) Promise.resolve(html).then(remember).catch(() => {}); // storage may be full or forbidden
}

async function keepFresh() {
  if (document.hidden) return;
  const answered = await refresh().then(() => true, () => false);
  document.getElementById("offline").hidden = answered;
  document.getElementById("banner").hidden = !answered;
}

(function repeat() {
  setTimeout(() => keepFresh().then(repeat), REFRESH_MS);
})();
document.addEventListener("visibilitychange", keepFresh);

if (document.querySelector("#as-of time")) remember(document.documentElement.outerHTML);
else if (sessionStorage.getItem(location.search)) show(parse(sessionStorage.getItem(location.search)), STATE);
