// Keeps a page current by changing it in place, so that focus, scroll,
// typed text and open sections stay as they are.
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));
const shortestPauseMs = 2000;
let latestRequest = 0;

// A refresh could push a ticked row off the page, and out of the selection.
const ticked = () => main.querySelector(".tick [name=id]:checked") !== null;

/**
 * Makes a node like a fresh one of the same kind.
 * @param {Node} node
 * @param {Node} fresh
 */
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.classList.contains("copied")) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}

/** @param {Node} node */
const identity = (node) => node.nodeName + (node instanceof Element ? "#" + (node.getAttribute("id") ?? "") : "");

/**
 * Removes first and then inserts around what stays, since moving a node would take its focus.
 * @param {Element} parent
 * @param {Element} fresh
 */
function morphChildren(parent, fresh) {
  const unused = [...parent.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const index = unused.findIndex((node) => identity(node) === identity(child));
    return { child, kept: index < 0 ? undefined : unused.splice(index, 1)[0] };
  });
  for (const node of unused) node.remove();
  let next = parent.firstChild;
  for (const { child, kept } of pairs) {
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
}

/**
 * Shows the page at an address, and reports whether that worked.
 * @param {string} address
 */
async function show(address) {
  const request = ++latestRequest;
  try {
    const reply = await fetch(address, { signal: AbortSignal.timeout(30_000) });
    const html = await reply.text();
    if (request !== latestRequest || ticked()) return true;
    if (reply.status === 401 || reply.status === 404) location.assign(address); // signed out, or cleared
    const fresh = reply.ok && parse(html).querySelector("main");
    if (fresh) morph(main, fresh);
    return Boolean(fresh);
  } catch {
    return false;
  }
}

/**
 * A template's content loads nothing, and knows no <base>.
 * @param {string} html
 */
function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

let selecting = false;

// A page that is slow to make is asked for less often.
async function refresh() {
  const began = performance.now();
  if (main.dataset.live && !document.hidden && !selecting && !ticked() && getSelection()?.isCollapsed !== false) stale.hidden = await show(main.dataset.live);
  setTimeout(refresh, Math.min(30_000, Math.max(shortestPauseMs, 10 * (performance.now() - began))));
}
setTimeout(refresh, shortestPauseMs);

// Selecting a step keeps the diagram where it is.
document.addEventListener("click", async (event) => {
  const link = event.target instanceof Element && event.target.closest("a[data-select]");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const address = new URL(link.href);
  const toPanel = address.hash !== "";
  address.hash = "";
  selecting = true;
  const shown = await show(address.href);
  selecting = false;
  if (!shown) return location.assign(address);
  history.replaceState(null, "", address);
  const panel = document.getElementById("step");
  if (!toPanel || !panel) return;
  /** @type {HTMLElement} */ (document.getElementById("spoken")).textContent = `Showing the step ${panel.querySelector("h2")?.textContent}.`;
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) panel.scrollIntoView();
});
