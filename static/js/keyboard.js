// Keeps a key press to one effect, on what had the focus when it began.

import { isBusy } from "./queue.js";

export const PAUSE_MS = 700;
const MOVES = /^(Tab|Arrow.+|Page.+|Home|End)$/;

let pressedOn = null; // what had the focus when the last key went down
let typedAt = -Infinity;

export const takesText = (element) => element.matches("textarea, input:not([type=checkbox], [type=radio])");

function mayRepeat({ key, target, ctrlKey, metaKey }) {
  if (MOVES.test(key)) return true;
  if (key === "Escape" || ((ctrlKey || metaKey) && key.toLowerCase() === "s")) return false;
  if (takesText(target)) {
    // A redraw may have made the field anew.
    const isSameField = target === pressedOn || (target.id !== "" && target.id === pressedOn?.id);
    return isSameField && (key !== "Enter" || target.matches("textarea:not([data-one-line])"));
  }
  // A held Undo goes on only as fast as the user is shown what it does.
  return ctrlKey || metaKey ? /^[zy]$/i.test(key) && !isBusy() : /^[-+= ]$/.test(key);
}

// The first press moves the focus, so a repeat would reach something else, such as a new step's text or Undo.
function ignoreHeldKey(event) {
  if (!event.repeat) pressedOn = event.target;
  if (!event.repeat || mayRepeat(event)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

export const noteTyping = () => (typedAt = performance.now());
export const isTyping = () => performance.now() - typedAt < PAUSE_MS;

addEventListener("keydown", ignoreHeldKey, true);
addEventListener("input", ({ inputType }) => inputType && noteTyping(), true);

// A question that opened in the middle of a sentence would lose the next keys, and take a space for its Cancel.
export async function typingPaused() {
  while (isTyping()) await new Promise((resolve) => setTimeout(resolve, 50));
}
