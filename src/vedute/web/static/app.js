// Starts what every page has, and the widgets that this one names in `data-widget`.
import { startCurating } from "./curating.js";
import { startFollowing } from "./following.js";
import { startKeys } from "./keys.js";
import { startSteering } from "./live.js";
import { boxOnPhoto, startUploads } from "./searching.js";
import { toast } from "./toast.js";

const WIDGETS = {
  box: boxOnPhoto,
  compare: offerLastPhoto,
  "opened-view": openView,
  "place-map": async (element) => (await import("./maps.js")).placeMap(element),
  atlas: async (element) => (await import("./maps.js")).atlas(element),
  graph: async (element) => (await import("./graph.js")).drawGraph(element),
};
const started = new WeakSet();

async function start(element, widget) {
  if (started.has(element)) return;
  started.add(element);
  try {
    await widget(element);
  } catch (error) {
    toast(error.message);
    throw error;
  }
}

function startWidgets() {
  for (const element of document.querySelectorAll("[data-widget]")) start(element, WIDGETS[element.dataset.widget]);
}

function openView(dialog) {
  const close = () => dialog.querySelector(".close").click();
  document.getElementById(dialog.dataset.tile).focus({ preventScroll: true }); // where the focus returns on closing
  dialog.showModal();
  dialog.addEventListener("close", close);
  dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
    const { left, top, right, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
  });
}

function offerLastPhoto({ elements: { a, b } }) {
  const seen = JSON.parse(sessionStorage.seen ?? "[]").filter((name) => name !== a.value);
  b.value = seen[0] ?? "";
  sessionStorage.seen = JSON.stringify([a.value, ...seen.slice(0, 1)]);
}

document.addEventListener("click", ({ target }) => {
  const toggle = target.closest("#area-toggle");
  if (!toggle) return;
  const area = document.getElementById("area");
  area.hidden = !area.hidden;
  toggle.setAttribute("aria-expanded", !area.hidden);
  start(area.querySelector(".map"), async (element) => (await import("./maps.js")).areaMap(element));
});

startSteering();
startKeys();
startCurating();
startUploads();
startFollowing();
startWidgets();
document.addEventListener("shown", startWidgets);
