// The match graph on a plane that can be moved and zoomed, with the views marked.
import * as L from "/leaflet/leaflet-src.esm.js";
import { request } from "./live.js";
import { colour, drawMarks, mapIn } from "./marks-on-map.js";

const GOLDEN_ANGLE = 137.5; // keeps the hues of consecutive scenes apart

function markOf({ photo, x, y }) {
  const query = new URLSearchParams({ photo });
  const src = `/api/thumbnail?${query}&v=${document.getElementById("mining").dataset.edition}`;
  return { at: [y, x], src, href: `/photo?${query}`, label: photo };
}

export async function drawGraph(container) {
  const { matched, nodes, edges } = await (await request("/api/graph")).json();
  if (!container.isConnected) return;
  const { map, whenShown } = mapIn(container, { crs: L.CRS.Simple, minZoom: -4, maxZoom: 7, zoomSnap: 0 });
  const marks = nodes.map(markOf);
  map.fitBounds(marks.map((mark) => mark.at), { padding: [14, 14], maxZoom: 5 });
  const lines = edges.map((ends) => ends.map((end) => marks[end].at));
  L.polyline(lines, { color: colour("muted"), weight: 0.5, opacity: 0.4, interactive: false }).addTo(map);
  const radius = Math.min(5, Math.max(1.8, 0.6 * 2 ** map.getZoom()));
  const dots = nodes.map(({ scene }, number) => {
    const fillColor = scene ? `oklch(0.66 0.12 ${scene * GOLDEN_ANGLE})` : colour("muted");
    return { ...marks[number], kind: "dot", style: { radius, stroke: false, fillColor } };
  });
  drawMarks(L.layerGroup().addTo(map), dots);

  const markNamed = new Map(marks.map((mark) => [mark.label, mark]));
  const group = L.layerGroup().addTo(map);
  function markViews() {
    const views = [...document.querySelectorAll("[data-view]")];
    const ranked = views.map((item, place) => ({ ...markNamed.get(item.dataset.view), kind: "rank", rank: place + 1, item }));
    const drawn = ranked.filter((mark) => mark.at);
    drawMarks(group, drawn).forEach((layer, place) => {
      const { item } = drawn[place];
      item.onpointerenter = item.firstElementChild.onfocus = () => layer.openTooltip();
      item.onpointerleave = item.firstElementChild.onblur = () => layer.closeTooltip();
    });
    document.getElementById("left-out").textContent = [
      nodes.length < matched ? `Drawn are the ${nodes.length.toLocaleString("en")} closest to the first views.` : "",
      drawn.length < views.length ? `Views outside this picture: ${views.length - drawn.length}.` : "",
    ].join(" ");
  }
  markViews();
  whenShown(markViews);
}
