import { refresh, request } from "./live.js";
import { toast } from "./toast.js";

const DONE = { pinned: "Pinned", excluded: "Excluded", "": "Unmarked" };

async function putMark(photo, mark, was) {
  try {
    await request(`/api/marks?${new URLSearchParams({ photo })}`, {
      method: "PUT",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ mark: mark || null }),
    });
  } catch (error) {
    return toast(error.message);
  }
  toast(`${DONE[mark]} ${photo}`, () => putMark(photo, was, mark));
  refresh();
}

export function startCurating() {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("button[data-mark]");
    if (button) putMark(button.dataset.photo, button.dataset.mark, button.dataset.was);
  });
}
