// Asking by picture: a file that is chosen, dropped or pasted on any page, or a box dragged on a photo.
import { show } from "./live.js";
import { toast } from "./toast.js";

const LEAST_DRAG = 12; // screen pixels

function searchFor(upload) {
  const most = Number(document.body.dataset.mostBytes);
  if (upload.size > most) toast(`That file is larger than the limit of ${most / 2 ** 20} MiB.`);
  else show("/search", { upload });
}

export function startUploads() {
  let isOwnDrag = false; // of a thumbnail, which browsers also offer as a file
  const hasFile = (event) => !isOwnDrag && event.dataTransfer.types.includes("Files");
  const showTarget = (isShown) => document.body.classList.toggle("is-dropping", isShown);
  document.addEventListener("dragstart", () => (isOwnDrag = true));
  document.addEventListener("dragend", () => (isOwnDrag = false));
  document.addEventListener("dragover", (event) => {
    if (hasFile(event)) event.preventDefault();
    showTarget(hasFile(event));
  });
  document.addEventListener("dragleave", () => showTarget(false));
  document.addEventListener("drop", (event) => {
    showTarget(false);
    if (!hasFile(event)) return;
    event.preventDefault();
    searchFor(event.dataTransfer.files[0]);
  });
  document.addEventListener("paste", ({ clipboardData: { files } }) => files.length && searchFor(files[0]));
  document.addEventListener("change", ({ target }) => target.files?.length && searchFor(target.files[0]));
}

export function boxOnPhoto(stage) {
  const canvas = stage.querySelector(".canvas");
  const [width, height] = canvas.dataset.size.split(",").map(Number);
  const region = Object.assign(document.createElement("span"), { className: "region" });
  let start = null;

  /** Left, top, right and bottom as shares of the photo, or null while the drag is too small to mean a box. */
  function boxTo(end) {
    if (!start || Math.min(Math.abs(end.x - start.x), Math.abs(end.y - start.y)) < LEAST_DRAG) return null;
    const frame = canvas.getBoundingClientRect();
    const xs = [start.x, end.x].map((x) => (x - frame.left) / frame.width);
    const ys = [start.y, end.y].map((y) => (y - frame.top) / frame.height);
    const corners = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    return corners.map((share) => Math.min(1, Math.max(0, share)));
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = event;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const box = boxTo(event);
    if (!box) return;
    const [left, top, right, bottom] = box.map((share) => 100 * share);
    region.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    canvas.querySelector(".region")?.remove();
    canvas.append(region);
  });
  canvas.addEventListener("pointerup", (event) => {
    const box = boxTo(event);
    start = null;
    if (!box) return region.remove();
    const url = new URL(stage.dataset.search, location);
    url.searchParams.set("box", box.map((share, side) => Math.round(share * (side % 2 ? height : width))));
    show(url.href.replaceAll("%2C", ","));
  });
  canvas.addEventListener("pointercancel", () => {
    start = null;
    region.remove();
  });
}
