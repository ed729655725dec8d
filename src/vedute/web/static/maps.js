import * as L from "/leaflet/leaflet-src.esm.js";
import { baseMap } from "./basemap.js";
import { changed, show } from "./live.js";
import { drawMarks } from "./marks-on-map.js";

const FIT = { padding: [40, 40], maxZoom: 17, animate: false };

function boxOf(map) {
  const bounds = map.wrapLatLngBounds(map.getBounds());
  const [west, east] = bounds.getEast() - bounds.getWest() < 360 ? [bounds.getWest(), bounds.getEast()] : [-180, 180];
  const sides = [west, Math.max(-90, bounds.getSouth()), east, Math.min(90, bounds.getNorth())];
  return sides.map((degrees) => degrees.toFixed(5)).join();
}

function numbersIn(name, count) {
  const numbers = new URL(location).searchParams.get(name)?.split(",").map(Number);
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

function fitChosenArea(map, container) {
  const box = numbersIn("bbox", 4);
  if (box) map.fitBounds([[box[1], box[0]], [box[3], box[2] + 360 * (box[0] > box[2])]], { animate: false });
  else map.fitBounds(JSON.parse(container.dataset.area), FIT);
}

const pointsOf = (marks) => marks.flatMap((mark) => mark.points ?? [mark.at]);

/** One photo's position, or an estimate with its evidence. */
export function placeMap(container) {
  const { map } = baseMap(container, { scrollWheelZoom: false });
  const marks = JSON.parse(container.dataset.marks);
  map.fitBounds(pointsOf(marks), { ...FIT, padding: [24, 24], maxZoom: marks.length > 1 ? 17 : 15 });
  drawMarks(L.layerGroup().addTo(map), marks);
}

/** The filter: whatever the map shows is the subset. */
export function areaMap(container) {
  const { map } = baseMap(container);
  fitChosenArea(map, container);
  map.on("moveend", () => show(changed({ bbox: boxOf(map) }), { history: numbersIn("bbox", 4) ? "replace" : "push" }));
}

/** The map page. The address holds its centre and zoom in `at`, and for scenes also the area that they are from. */
export function atlas(container) {
  const { map, whenShown } = baseMap(container);
  const group = L.layerGroup().addTo(map);
  const here = () => [map.getCenter().lat.toFixed(5), map.getCenter().lng.toFixed(5), map.getZoom()].join();
  let drawn = null;
  let isPlacing = false;

  function record() {
    if (isPlacing) return;
    if (drawn.dataset.layer !== "sights") return history.replaceState(null, "", changed({ at: here() }));
    const address = changed({ at: here(), bbox: boxOf(map), zoom: map.getZoom() });
    if (address !== location.href) show(address, { history: "replace" });
  }

  function place(marks, isFirst) {
    const at = numbersIn("at", 3);
    if (at) map.setView(at.slice(0, 2), at[2], { animate: false });
    else if (drawn.dataset.layer === "routes" && marks.length) map.fitBounds(pointsOf(marks), FIT);
    else if (isFirst) fitChosenArea(map, container);
  }

  function draw(isBack) {
    const layer = document.getElementById("layer");
    const marks = JSON.parse(layer.dataset.marks);
    const [isFirst, isNew] = [!drawn, layer !== drawn];
    const isSameLayer = drawn?.dataset.layer === layer.dataset.layer;
    drawn = layer;
    // New scenes answer a move of the map, which may have moved on since.
    if (isBack || !isSameLayer || !numbersIn("at", 3)) {
      isPlacing = true;
      place(marks, isFirst);
      isPlacing = false;
      record();
    }
    if (isNew) drawMarks(group, marks);
  }

  let isBack = false;
  addEventListener("popstate", () => (isBack = true));
  whenShown(() => {
    draw(isBack);
    isBack = false;
  });
  draw(false);
  map.on("moveend", record);
  container.parentElement.addEventListener("click", ({ target }) => {
    const points = target.closest("[data-fit]")?.dataset.fit;
    if (!points) return;
    map.fitBounds(JSON.parse(points), { ...FIT, padding: [70, 70] });
    container.scrollIntoView({ block: "nearest" });
  });
}
