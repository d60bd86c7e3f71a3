// The pages work without this. It changes them in place, so that the focus, the scroll position
// and whatever has been typed all stay: as the run goes on, and when a link or a form is used.
"use strict";

const root = document.documentElement;
const PAUSE_MS = 1500;
const PATIENCE_MS = 30_000;
const ACKNOWLEDGED_MS = 8000;
const served = new Map();
let newest = 0;
let isNavigating = false;
let acknowledgement;

root.dataset.theme = localStorage.getItem("theme") ?? "";

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const announce = () => dispatchEvent(new Event("cladist:changed"));
const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const here = () => location.pathname + location.search;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem("theme", root.dataset.theme);
  announce();
}

// Gives the answer's text, or else the kind of the trouble and the server's words for it.
async function ask(url, options = {}) {
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    const text = await response.text();
    if (response.ok) return { text };
    const trouble = { 401: "signed-out", 404: "gone" }[response.status] ?? "refused";
    const why = parse(text).getElementById("why")?.textContent;
    return { trouble, why: why ?? `The server answered with status ${response.status}.` };
  } catch {
    return { trouble: "unreachable" };
  }
}

// The words for each kind of trouble stand in base.html.
function showTrouble(place, { trouble, why }) {
  const said = trouble ? `${trouble} ${why}` : "";
  if (place.dataset.said === said) return;
  place.dataset.said = said;
  place.hidden = !trouble;
  if (!trouble) return;
  const words = byId("troubles").content.querySelector(`.${trouble}`).cloneNode(true);
  if (trouble === "refused") words.textContent = why;
  for (const link of all(".sign-in", words)) link.href = `/sign-in?${new URLSearchParams({ next: here() })}`;
  place.lastElementChild.replaceChildren(words);
}

function morph(region, fresh, kept) {
  const isOurs = (node) => !node.matches?.("[data-own]");
  Idiomorph.morph(region, [...fresh.childNodes], {
    morphStyle: "innerHTML",
    callbacks: {
      beforeNodeMorphed: isOurs,
      beforeAttributeUpdated: (name) => !kept.includes(name),
    },
  });
}

function isInUse(region) {
  const selection = getSelection();
  return (
    region.querySelector(":popover-open, :active, select:focus") ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

function remember(page) {
  for (const region of all("[data-live]", page)) served.set(region.id, region.innerHTML);
}

async function read(url) {
  const turn = ++newest;
  const answer = await ask(url);
  if (turn !== newest) return null;
  showTrouble(byId("offline"), answer);
  root.classList.toggle("stale", Boolean(answer.trouble));
  return answer.trouble ? null : parse(answer.text);
}

async function refresh() {
  const page = !isNavigating && (await read(location.href));
  if (!page) return;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== served.get(region.id) && !isInUse(region)) {
      served.set(region.id, fresh.innerHTML);
      morph(region, fresh, ["open", "checked", "selected"]);
    }
  }
  announce();
}

// Shows the same view with another query, such as another order or filter.
async function navigate(url, { isBack = false, toTop = false } = {}) {
  isNavigating = true;
  const page = await read(url).finally(() => (isNavigating = false));
  if (!page) return;
  if (!isBack && url.href !== location.href) history.pushState(null, "", url);
  const main = byId("main");
  // A shorter list must not pull the page up under the pointer.
  main.style.minHeight = toTop ? "" : `${scrollY + innerHeight - main.offsetTop}px`;
  remember(page);
  morph(main, page.getElementById("main"), ["open"]);
  for (const form of all("form.filters")) form.reset();
  if (toTop) main.scrollIntoView();
  announce();
}

function acknowledge(text) {
  byId("said").textContent = text;
  clearTimeout(acknowledgement);
  acknowledgement = setTimeout(() => (byId("said").textContent = ""), ACKNOWLEDGED_MS);
}

async function send(form, submitter) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form, submitter));
  const answer = await ask(form.action, { method: "POST", body, headers: { accept: "text/plain" } });
  form.ariaBusy = null;
  const place = form.querySelector(".slip");
  if (place) showTrouble(place, answer);
  if (answer.trouble && place) return;
  if (!answer.trouble) {
    if (form.popover) form.hidePopover();
    for (const field of all("[data-draft]", form)) localStorage.removeItem(field.dataset.draft);
    form.reset();
  }
  acknowledge(answer.text ?? answer.why ?? "That did not reach the dashboard.");
  await refresh();
}

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) return switchTheme();
  // The second half of a double click would meet whatever has moved under the pointer.
  if (event.detail > 1 && event.target.closest("[data-control] button")) event.preventDefault();
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(new URL(link.href), { toTop: link.dataset.inPlace === "top" });
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-control]")) {
    event.preventDefault();
    send(form, event.submitter);
  } else if (form.matches(".filters")) {
    event.preventDefault();
    navigate(new URL(`?${new URLSearchParams(new FormData(form))}`, location));
  }
});

// A draft outlives the page, since a restarted dashboard is opened from a new link.
addEventListener("input", ({ target }) => {
  if (target.dataset.draft) localStorage.setItem(target.dataset.draft, target.value);
});

addEventListener("popstate", () => navigate(new URL(location), { isBack: true }));

addEventListener("pageshow", () => {
  for (const form of all("form.filters")) form.reset();
  for (const field of all("[data-draft]")) field.value = localStorage.getItem(field.dataset.draft) ?? "";
});

// However slow a page is to draw, following it takes under a tenth of the server's time.
async function follow() {
  const began = performance.now();
  if (!document.hidden) await refresh();
  const tookMs = root.classList.contains("stale") ? 0 : performance.now() - began;
  setTimeout(follow, Math.max(PAUSE_MS, 10 * tookMs));
}

addEventListener("DOMContentLoaded", () => {
  remember(document);
  if (served.size) setTimeout(follow, PAUSE_MS);
  announce();
});
