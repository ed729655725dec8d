// What lies under the marks: every photo's position as a dot, and street tiles once the user has asked for them.
import * as L from "/leaflet/leaflet-src.esm.js";
import { request } from "./live.js";
import { colour, element, mapIn } from "./marks-on-map.js";

const TILES = document.body.dataset.tiles;
const HOST = new URL(TILES).host;
const CONSENT = `tiles from ${HOST}`;
const CREDIT = '© <a href="https://www.openstreetmap.org/copyright" rel="noreferrer">OpenStreetMap</a> contributors';

export function baseMap(container, options) {
  const made = mapIn(container, { minZoom: 1, maxZoom: 19, worldCopyJump: true, ...options });
  L.control.scale({ imperial: false }).addTo(made.map);
  made.map.whenReady(() => {
    offerTiles(made.map);
    drawPositions(made);
  });
  return made;
}

function offerTiles(map) {
  // OpenStreetMap's usage policy asks for a Referer. The origin says nothing of the page.
  const tiles = L.tileLayer(TILES, { maxZoom: 19, referrerPolicy: "origin" });
  const credit = L.control.attribution({ prefix: HOST.endsWith("openstreetmap.org") ? CREDIT : `Tiles: ${HOST}` });
  const button = element("button", { className: "button tiles", type: "button" });
  const apply = () => {
    const isOn = CONSENT in localStorage;
    for (const part of [tiles, credit]) isOn ? part.addTo(map) : part.remove();
    button.textContent = isOn ? "Hide streets" : `Show streets from ${HOST.replace(/^tile\./, "")}`;
    button.title = isOn ? "" : `${HOST} will learn which places you look at. This browser remembers the choice.`;
  };
  button.onclick = () => {
    CONSENT in localStorage ? localStorage.removeItem(CONSENT) : localStorage.setItem(CONSENT, "yes");
    apply();
  };
  L.DomEvent.disableClickPropagation(button);
  Object.assign(L.control({ position: "topright" }), { onAdd: () => button }).addTo(map);
  apply();
}

async function drawPositions({ map, gone }) {
  map.createPane("positions").style.zIndex = 300;
  const { points } = await (await request("/api/positions")).json();
  if (gone.aborted) return;
  const renderer = L.canvas({ pane: "positions" });
  const style = { renderer, radius: 2, stroke: false, fillColor: colour("muted"), fillOpacity: 0.4, interactive: false };
  L.layerGroup(points.map((at) => L.circleMarker(at, style))).addTo(map);
}
