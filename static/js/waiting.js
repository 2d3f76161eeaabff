// What the user does while a request is under way. A click or a key acted on then would carry the
// state from before the reply, so it is held and made again afterwards, in order.

import { paneOf } from "./place.js";

// After any other action the pane may be about something else, so it takes no typing meanwhile.
const KEEPS_PANE = /^(refresh|apply|copy|toggle|probe|make-key|(add|remove)-property|(add|remove|raise)-row|(move|undelete)-tool)(\||$)/;
const FIELDS = "input, textarea, select";

let waiting = false;
let held = [];
let readyField = null; // the one that the reply has focused, if it is empty or all selected
let leftCanvas = false; // by a press of the pointer during this wait

export const isWaiting = () => waiting;
export const hasLeftCanvas = () => leftCanvas;

addEventListener("pointerdown", ({ target }) => (leftCanvas = waiting && !target.closest("#canvas")), { capture: true });

export function whenIdle(act) {
  if (waiting) held.push(act);
  else act();
}

// For the second half of an action, which must come before whatever the user did after it.
export function nextWhenIdle(act) {
  if (waiting) held.unshift(act);
  else act();
}

const inDialog = (element) => element.closest("#dialog") !== null;

document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button[name=action]");
    if (!waiting || !button) return;
    event.preventDefault();
    event.stopPropagation();
    const [pane, wasInDialog] = [paneOf(button), inDialog(button)];
    const same = (other) => other.value === button.value && paneOf(other) === pane && inDialog(other) === wasInDialog;
    if (event.detail > 1 && !button.matches("#undo, #redo")) return;
    held.push(() => {
      const root = document.getElementById("dialog") ?? document;
      const again = [...root.querySelectorAll("button[name=action]:not(#command)")].find(same);
      if (again) again.click();
      else held = [];
    });
  },
  { capture: true },
);

// Typing that follows + or Add Property at once is meant for the input that is about to appear.
document.addEventListener(
  "keydown",
  (event) => {
    // A field keeps the focus for a moment after its pane has stopped taking keys.
    if (!waiting || (event.target.matches(FIELDS) && !event.target.closest("[inert]"))) return;
    const { key = "", ctrlKey, metaKey, shiftKey, altKey } = event;
    const printable = key.length === 1 && !ctrlKey && !metaKey;
    const isCommand = ctrlKey || metaKey ? /^[cdkxyz]$/i.test(key) : /^(Arrow|Enter|Escape|Delete|Backspace|Home|End)/.test(key);
    if (!printable && !(isCommand && event.target.matches("body, #canvas, #canvas *"))) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.repeat) return;
    const pressedElsewhere = leftCanvas;
    held.push(() => {
      const target = document.activeElement;
      if (target === readyField && (printable || key === "Backspace")) return type(target, printable ? key : "");
      // A Backspace that was meant for a field must not reach a card.
      if (pressedElsewhere || leftCanvas) return;
      target.dispatchEvent(new KeyboardEvent("keydown", { key, ctrlKey, metaKey, shiftKey, altKey, bubbles: true, cancelable: true }));
    });
  },
  { capture: true },
);

const isAllSelected = (field) => field.selectionStart === 0 && field.selectionEnd === field.value.length;

function type(field, letter) {
  const kept = isAllSelected(field) ? "" : field.value;
  field.value = letter ? kept + letter : kept.slice(0, -1);
  field.setSelectionRange(field.value.length, field.value.length);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function setPanesInert(inert) {
  for (const pane of document.querySelectorAll("[data-pane]")) pane.inert = inert;
}

export function beginWaiting(action) {
  waiting = true;
  setPanesInert(!KEEPS_PANE.test(action));
}

// What is held is dropped after a refusal, which the user has to see first.
export function endWaiting({ succeeded, focused }) {
  setPanesInert(false);
  readyField = focused && isAllSelected(focused) ? focused : null;
  if (!succeeded) held = [];
  waiting = false;
  // htmx lets go of the form only after the event that ends a request.
  queueMicrotask(() => {
    while (held.length && !waiting) held.shift()();
    leftCanvas &&= waiting;
  });
}
