// The address holds the state. To change it, fetch the page for the new address and swap the parts that differ.
import { toast } from "./toast.js";

const SLOW_MS = 4000;
const served = new WeakMap(); // each live part's HTML as it arrived, before any widget touched it
let waiting = null;
let isBusy = false;

function note(root) {
  for (const part of root.querySelectorAll("[data-live]")) served.set(part, part.outerHTML);
}

/** Show an address. `history` is "push", "replace" or "keep"; `upload` is a file to post there.
 *  One request is under way at a time, and of those that pile up behind it only the last is made. */
export async function show(address, { history = "push", upload = carried(address) } = {}) {
  waiting = { address, upload, history: waiting?.history === "push" ? "push" : history };
  if (isBusy) return;
  isBusy = true;
  document.body.setAttribute("aria-busy", "true");
  while (waiting) {
    const next = waiting;
    waiting = null;
    const slow = setTimeout(() => toast("Still working…"), SLOW_MS);
    await load(next).catch((error) => toast(error.message));
    clearTimeout(slow);
  }
  isBusy = false;
  document.body.removeAttribute("aria-busy");
}

export function refresh() {
  if (!waiting) show(location.href, { history: "keep" });
}

/** An uploaded photo lives in the browser's history, since the server does not keep it. */
function carried(address) {
  const url = new URL(address, location);
  return url.pathname === "/search" && !url.searchParams.has("photo") ? window.history.state?.upload : undefined;
}

export function changed(parameters) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  url.searchParams.delete("page");
  return url.href.replaceAll("%2C", ",");
}

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Is vedute serve still running?");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type")?.includes("json");
  const cause = isJson ? (await response.json()).detail : parse(await response.text()).getElementById("cause")?.textContent;
  throw new Error(cause ?? `The server answered with status ${response.status}.`);
}

function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

async function load({ address, history, upload }) {
  const response = await request(address, upload && { method: "POST", body: upload });
  const page = parse(await response.text());
  if (history !== "keep") window.history[`${history}State`]({ upload }, "", address);
  const focused = document.activeElement.id;
  swap(page);
  if (history === "push" && location.pathname === "/search") scrollTo(0, 0);
  if (!waiting) copyFields(page, history === "keep" ? focused : null);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("shown"));
}

function swap(page) {
  note(page);
  document.title = page.title;
  const [main, newMain] = [document, page].map((root) => root.querySelector("main"));
  if (main.dataset.kind !== newMain.dataset.kind) main.replaceWith(newMain);
  for (const part of [...page.querySelectorAll("[data-live]")]) {
    const old = document.getElementById(part.id);
    if (old && served.get(old) !== served.get(part)) old.replaceWith(part);
  }
}

/** Fields stay in place, so that a drag or a half-typed word survives. They take the new page's values. */
function copyFields(page, inUse) {
  for (const field of page.querySelectorAll("form[data-steer] :is(input, select, output)[id]")) {
    const old = document.getElementById(field.id);
    if (!old || field.id === inUse) continue;
    old.disabled = field.disabled;
    if (field.type === "checkbox") old.checked = field.checked;
    else old.value = field.value;
  }
}

function steer(form, history) {
  const fields = [...new FormData(form)].filter(([, value]) => value.trim());
  show(`${form.getAttribute("action")}?${new URLSearchParams(fields)}`.replace(/\?$/, ""), { history });
}

export function startSteering() {
  note(document);
  let isSliding = false; // a whole drag is one step for Back
  document.addEventListener("input", ({ target, inputType }) => {
    if (!target.form?.matches("[data-steer]")) return;
    if (target.type === "range") {
      target.form.querySelector("output").value = target.value;
      steer(target.form, isSliding ? "replace" : "push");
      isSliding = true;
    } else if (target.list && (!inputType || inputType === "insertReplacementText")) {
      target.blur(); // a suggestion was picked, and leaving the field reports the change
    }
  });
  document.addEventListener("change", ({ target }) => {
    if (target.type === "range") isSliding = false;
    else if (target.form?.matches("[data-steer]")) steer(target.form, "push");
  });
  // Enter in a field has already reported its change.
  document.addEventListener("submit", (event) => event.target.matches("[data-steer]") && event.preventDefault());
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-steer]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    show(link.href, { history: link.dataset.steer || "push" });
  });
  addEventListener("popstate", () => {
    document.activeElement.blur();
    show(location.href, { history: "keep" });
  });
  if (carried(location.href)) refresh();
  // Back may restore a page from before a photo was pinned or excluded.
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward") refresh();
  });
}
