// Opens the question that Save asks before it deploys. Its answers post the editor, and Cancel needs no request.

import { send } from "./editor.js";
import { isTyping, noteTyping, PAUSE_MS, takesText, typingPaused } from "./keyboard.js";
import { enqueue } from "./queue.js";

const question = () => document.getElementById("question");

let field = null; // that the question took the focus from
let openedAt = -Infinity;
let isPutOff = false;

function open(dialog) {
  field = takesText(document.activeElement) ? document.activeElement : null;
  openedAt = performance.now();
  isPutOff = false;
  dialog.showModal();
}

// Closing gives the focus back to the field. The wait is in the queue, so that nothing redraws the editor meanwhile.
function putOff(dialog) {
  isPutOff = true;
  dialog.close();
  // A conflict must show the user's version as it is by then.
  const isConflict = dialog.matches("#editor :has(.conflicts)");
  if (isConflict) dialog.remove();
  const paused = enqueue({ run: () => typingPaused().then(() => isConflict) });
  if (isConflict) send("apply");
  else paused.then(() => open(dialog));
}

// Someone who begins to type as the question opens has not seen it, and their first space would press Cancel.
function keepTypingFromAnswering(event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  const isText = key.length === 1 || key === "Backspace" || (key === "Enter" && field?.matches("textarea:not([data-one-line])"));
  // Windows reports AltGr as Ctrl and Alt.
  if (!field || !isText || metaKey || (ctrlKey && !altKey) || !target.matches("[data-dismiss]")) return;
  if (performance.now() - openedAt < PAUSE_MS) {
    noteTyping();
    putOff(event.currentTarget);
  } else if (isTyping() || !/^( |Enter)$/.test(key)) {
    // By now it may have been read, so the keys are not for the field either. It stays until they look up.
    noteTyping();
    event.preventDefault();
  }
}

document.addEventListener("editor:drawn", () => {
  const dialog = question();
  if (!dialog || dialog.open) return;
  dialog.addEventListener("keydown", keepTypingFromAnswering);
  // A space presses a button as it is released.
  dialog.addEventListener("keyup", (event) => field && isTyping() && event.target.matches("[data-dismiss]") && event.preventDefault());
  dialog.addEventListener("close", () => {
    if (isPutOff) return;
    dialog.remove();
    if (document.activeElement === document.body) (document.getElementById("trigger-save") ?? document.getElementById("save")).focus();
  });
  dialog.querySelector("[data-dismiss]").addEventListener("click", () => dialog.close());
  open(dialog);
});

// A second Ctrl+S is no answer, and should not open the browser's own Save either.
addEventListener("keydown", (event) => {
  if (question() && (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "s") event.preventDefault();
});
