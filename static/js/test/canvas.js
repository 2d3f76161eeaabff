// What the Test panel asks of the editor above it.

import { applyTyping, send } from "../editor.js";
import { isWaiting } from "../waiting.js";

// From the inspector, since the step's block may be collapsed.
export const selectedBlock = () => document.querySelector(".inspector").dataset.pane.split("|")[0];

// Waits out the clicks that are held behind a request, too. Resolves to false if what is typed is refused.
export async function editorAtRest() {
  do {
    if (!(await applyTyping())) return false;
    await new Promise((resolve) => setTimeout(resolve));
  } while (isWaiting());
  return true;
}

export function revealBlock(key) {
  const block = () => document.getElementById(`route-${key}`)?.querySelector(".block");
  const scroll = (edge) => block()?.scrollIntoView({ block: edge, inline: "nearest" });
  if (!block()) return;
  if (block().matches(".closed")) {
    document.addEventListener("editor:drawn", () => scroll("start"), { once: true });
    return send(`toggle|${key}`);
  }
  // Someone who is working on one of its steps keeps their place.
  const [own, canvas] = [block(), document.getElementById("canvas")].map((each) => each.getBoundingClientRect());
  if (selectedBlock() !== key || own.bottom < canvas.top || own.top > canvas.bottom) scroll("nearest");
}
