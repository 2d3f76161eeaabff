// Writes the inspector's typing to the draft when the user turns to something that does not post the editor.

import { applyTyping } from "./editor.js";

const hasTyping = () => document.querySelector("#editor[data-dirty]:not([inert])") !== null;

function leavesThisPage(link, { ctrlKey, metaKey, shiftKey, altKey }) {
  const opensElsewhere = ctrlKey || metaKey || shiftKey || altKey;
  return !opensElsewhere && link.origin === location.origin && !link.matches("[download], [target], [href^='#']");
}

async function applyThen(event, leave) {
  event.preventDefault();
  if (await applyTyping()) leave();
}

// On the window, so that every other listener has had its chance to take the event over.
addEventListener("click", (event) => {
  if (event.defaultPrevented || !hasTyping()) return;
  const { target } = event;
  const link = target.closest("a[href]");
  if (link) {
    if (leavesThisPage(link, event)) applyThen(event, () => location.assign(link.href));
  } else if (target.closest(".dock-tabs") || (target.closest("#canvas, #topbar") && !target.closest("button"))) {
    applyTyping();
  }
});

document.querySelector(".rail form").addEventListener("submit", (event) => {
  if (hasTyping()) applyThen(event, () => event.target.submit());
});
