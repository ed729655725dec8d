const SHOWN_MS = 7000;
let timer;

export function toast(message, undo) {
  const box = document.getElementById("toast");
  box.togglePopover(false); // showing it anew lifts it above an open view
  box.togglePopover(true);
  box.textContent = message;
  if (undo) {
    const button = Object.assign(document.createElement("button"), { textContent: "Undo", onclick: undo });
    box.append(button);
  }
  clearTimeout(timer);
  timer = setTimeout(() => box.togglePopover(false), SHOWN_MS);
}
