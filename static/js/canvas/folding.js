// Collapses containers. A collapsed block is not drawn at all, so in the editor that is the server's to do.

import { kept } from "./kept.js";

const canvas = document.getElementById("canvas");
const folded = new Set(kept("folded", () => [...folded]));
let foldedOnScreen = []; // their buttons, as last drawn

const buttonsOfFolded = () => [...folded].flatMap((id) => document.getElementById(id) ?? []);

function setFolded(button, isFolded) {
  button.ariaExpanded = !isFolded;
  if (isFolded) folded.add(button.id);
  else folded.delete(button.id);
  foldedOnScreen = buttonsOfFolded();
}

export function unfoldAround(element) {
  for (let lane = element?.closest(".nest > .lane"); lane; lane = lane.parentElement.closest(".nest > .lane")) {
    setFolded(lane.parentElement.querySelector(":scope > .fold"), false);
  }
}

// A container's heading collapses the container. Anything else collapses what it is in.
export function toggleAround(element) {
  const holder = element.closest(".nest, .block");
  const button = holder?.querySelector(":scope > .fold, :scope > header > .block-title");
  holder?.querySelector(":scope > .step-card, :scope > header > .block-title").focus();
  button?.click();
}

canvas.addEventListener("click", (event) => {
  const button = event.target.closest(".fold, .block-title");
  if (button && (button.matches(".fold") || !button.form)) setFolded(button, button.ariaExpanded === "true");
});

// A container with a new name where one has gone is the same one, whoever renamed it, and by undo too.
function followRename(button) {
  const former = button.closest(".block");
  const blocks = [former, document.getElementById(`route-${former?.dataset.key}`)];
  const [before, now] = blocks.map((block) => [...(block?.querySelectorAll(".fold") ?? [])].map(({ id }) => id));
  const id = now[before.indexOf(button.id)];
  if (!id || now.length !== before.length || before.includes(id)) return;
  folded.delete(button.id);
  folded.add(id);
}

function foldAgain() {
  foldedOnScreen.filter(({ id }) => !document.getElementById(id)).forEach(followRename);
  foldedOnScreen = buttonsOfFolded();
  for (const button of foldedOnScreen) button.ariaExpanded = false;
}

document.addEventListener("canvas:drawn", () => {
  foldAgain();
  const { focus, reveal } = document.getElementById("workspace").dataset;
  if (focus || reveal) unfoldAround(canvas.querySelector("[aria-current], .chosen"));
});
foldAgain();
