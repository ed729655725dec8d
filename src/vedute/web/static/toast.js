const SHOWN_MS = 7000;
let timer;

export function toast(message, undo) {
  const box = document.getElementById("toast");
  box.textContent = message;
  if (undo) {
    const button = Object.assign(document.createElement("button"), { textContent: "Undo", onclick: undo });
    box.append(button);
  }
  clearTimeout(timer);
  timer = setTimeout(() => box.replaceChildren(), SHOWN_MS);
}
