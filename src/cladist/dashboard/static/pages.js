// The pages work without this. It keeps them up to date, and remembers the theme.
"use strict";

const root = document.documentElement;
const PAUSE_MS = 1500;
const served = new Map();

root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = wanted === system ? "" : wanted;
  localStorage.setItem("theme", root.dataset.theme);
}

function isInUse(region) {
  const selection = getSelection();
  return (
    region.querySelector(":popover-open, :active, select:focus, input:checked") ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

// Swaps a region's content, and keeps the keyboard's place and the scroll positions in it.
function refill(region, fresh) {
  const stops = () => [...region.querySelectorAll("a, button, input, summary, [tabindex]")];
  const panes = () => [...region.querySelectorAll(".scroll")];
  const focused = stops().indexOf(document.activeElement);
  const offsets = panes().map((pane) => [pane.scrollLeft, pane.scrollTop]);
  region.replaceChildren(...fresh.childNodes);
  panes().forEach((pane, index) => pane.scrollTo(...(offsets[index] ?? [0, 0])));
  stops()[focused]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  const text = response?.ok && (await response.text().catch(() => null));
  document.getElementById("offline").hidden = Boolean(text);
  if (!text) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== served.get(region) && !isInUse(region)) {
      served.set(region, fresh.innerHTML);
      refill(region, fresh);
    }
  }
}

// However slow a page is to draw, following it takes under a tenth of the server's time.
async function follow() {
  const began = performance.now();
  if (!document.hidden) await refresh();
  setTimeout(follow, Math.max(PAUSE_MS, 10 * (performance.now() - began)));
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme").addEventListener("click", switchTheme);
  for (const select of document.querySelectorAll("[data-submits]")) {
    select.addEventListener("change", () => select.form.submit());
  }
  for (const region of document.querySelectorAll("[data-live]")) served.set(region, region.innerHTML);
  if (served.size) setTimeout(follow, PAUSE_MS);
});
