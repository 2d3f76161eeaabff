// What the user does while a request is under way. A click sent then would carry the form's
// state from before the reply, so it is held and made again afterwards.

import { paneOf } from "./place.js";

// After any other action the pane may be about something else, so it takes no typing meanwhile.
const KEEPS_PANE = /^(refresh|apply|toggle|probe|make-key|(add|remove)-property|(add|remove|raise)-row|(move|undelete)-tool)(\||$)/;

let waiting = false;
let clicks = [];
let keys = "";

document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button[name=action]");
    if (!waiting || !button) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.detail < 2) clicks.push({ action: button.value, pane: paneOf(button), inDialog: inDialog(button) });
  },
  { capture: true },
);

// Typing that follows Add Property at once is meant for the input that is about to appear.
document.addEventListener("keydown", (event) => {
  const printable = event.key?.length === 1 && !event.ctrlKey && !event.metaKey;
  if (waiting && printable && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    keys += event.key;
  }
});

const inDialog = (element) => element.closest("#dialog") !== null;

function setPanesInert(inert) {
  for (const pane of document.querySelectorAll("[data-pane]")) pane.inert = inert;
}

export function beginWaiting(action) {
  waiting = true;
  keys = "";
  setPanesInert(!KEEPS_PANE.test(action));
}

// A held click is dropped after a refusal, which the user has to see first.
export function endWaiting({ succeeded, focused }) {
  setPanesInert(false);
  if (keys && focused?.value === "") focused.setRangeText?.(keys, 0, 0, "end");
  if (!succeeded) clicks = [];
  // htmx takes hold of the new form only after this event.
  queueMicrotask(() => {
    waiting = false;
    const root = document.getElementById("dialog") ?? document;
    const { action, pane, inDialog: wasInDialog } = clicks.shift() ?? {};
    const same = (button) => button.value === action && paneOf(button) === pane && inDialog(button) === wasInDialog;
    const button = [...root.querySelectorAll("button[name=action]")].find(same);
    if (button) button.click();
    else clicks = [];
  });
}
