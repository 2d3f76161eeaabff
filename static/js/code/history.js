// A redraw, as after Save, makes each code field anew, and the browser forgets what it could undo there.
// This keeps the text that the field had at each redraw, for when the browser's own history has run out.

import { paneOf } from "../place.js";

const histories = new WeakMap();
let carried = new Map();

const keyOf = (textarea) => `${paneOf(textarea)} ${textarea.id}`;
// JSON comes back from the server laid out anew.
const isAlike = (one, other) => one.replace(/\s/g, "") === other.replace(/\s/g, "");

document.addEventListener("editor:redrawing", () => {
  carried = new Map([...document.querySelectorAll(".pce-textarea")].map((textarea) => [keyOf(textarea), textarea]));
});

export function addHistory(textarea) {
  const history = { past: [], present: textarea.value, future: [] };
  const former = carried.get(keyOf(textarea));
  if (histories.has(former) && isAlike(former.value, textarea.value)) {
    const { past, present, future } = histories.get(former);
    Object.assign(history, present === former.value ? { past, future } : { past: [...past, present] });
  }
  histories.set(textarea, history);

  textarea.addEventListener("keydown", (event) => {
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
    if (!["z", "y"].includes(key) || textarea.value !== history.present) return;
    const [from, to] = key === "y" || event.shiftKey ? [history.future, history.past] : [history.past, history.future];
    if (!from.length) return;
    event.preventDefault();
    to.push(history.present);
    textarea.value = history.present = from.pop();
    textarea.dispatchEvent(new Event("input", { bubbles: true }));
  });
}
