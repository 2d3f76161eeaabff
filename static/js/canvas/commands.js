// What can be done to a step, whether by a key, the menu or a drag. Each is one action for the server.

import { pipelineUrl, send } from "../editor.js";
import { toast } from "../page.js";
import { beginWaiting, endWaiting, nextWhenIdle, whenIdle } from "../waiting.js";
import { nearestTo, ownStops, rowsBeyond } from "./roving.js";

const nameOf = (card) => `${card.dataset.block}|${card.dataset.step}`;
const placeOf = (gap) => gap.value.replace("choose-type|", "");
const gapOf = (item) => item?.querySelector(":scope > .gap");

export const selectedCard = () => document.querySelector("#canvas .step-card[aria-current]");
export const gapAfter = (card) => gapOf(card.closest("li").nextElementSibling);

// The gap that a step would move to, if there is one that way.
export function gapTowards(card, arrow) {
  const item = card.closest("li");
  if (arrow === "ArrowLeft") return gapOf(item.previousElementSibling);
  if (arrow === "ArrowRight") return gapOf(item.nextElementSibling?.nextElementSibling);
  const takesIt = (row) => !item.contains(row) && row.matches(".lane") && ownStops(row, ".gap").length;
  const lane = rowsBeyond(card.closest(".lane"), arrow === "ArrowDown").find(takesIt);
  return lane && nearestTo(item.getBoundingClientRect().left, ownStops(lane, ".gap"));
}

export const moveTo = (card, gap) => gap && send(`move|${nameOf(card)}|${placeOf(gap)}`);

let lastCopy = { text: "" };

async function writeClipboard(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Browsers offer that only on HTTPS and localhost.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!done) throw new Error("the browser refused");
}

function copy(card, thenRemove) {
  const wasSelected = card === selectedCard();
  if (document.querySelector("#editor[data-dirty]")) send("apply");
  // Applying can rename it.
  nextWhenIdle(() => copyFromDraft(((wasSelected && selectedCard()) || card).dataset, thenRemove));
}

async function copyFromDraft({ block, step }, thenRemove) {
  let succeeded = false;
  beginWaiting("copy");
  try {
    const response = await fetch(`${pipelineUrl}/copy?${new URLSearchParams({ block, step })}`, { redirect: "error" });
    if (!response.ok) throw new Error(response.status === 409 ? await response.text() : `status ${response.status}`);
    const text = await response.text();
    await writeClipboard(text);
    // Only now, or a paste during the write would take the older clipboard for this copy.
    lastCopy = { text };
    succeeded = true;
  } catch (error) {
    toast(`${step} was not copied: ${error.message}`, "error");
  }
  endWaiting({ succeeded });
  if (succeeded && thenRemove) send(`remove|${block}|${step}`, { cut: "" });
  else if (succeeded) toast(`Copied ${step}. Paste it in any pipeline.`);
}

// `findGap` is asked once earlier keys have had their turn. One of those may be a copy that `text` is older than.
export function paste(text, findGap) {
  const copyThen = lastCopy;
  whenIdle(() => {
    const gap = findGap();
    if (gap) send(`paste|${placeOf(gap)}`, { clipboard: lastCopy === copyThen ? text : lastCopy.text });
    else toast("Choose a step or a + first, to say where to paste.", "error");
  });
}

export async function pasteByButton(gap) {
  const text = await navigator.clipboard?.readText().catch(() => undefined);
  if (text !== undefined) return paste(text, () => document.getElementById(gap.id));
  gap.focus();
  toast("The browser does not let this page read the clipboard. Press Ctrl+V or ⌘V to paste here.", "error");
}

export const COMMANDS = {
  open: (card) => send(`open|${nameOf(card)}`),
  copy: (card) => copy(card, false),
  cut: (card) => copy(card, true),
  paste: (card) => pasteByButton(gapAfter(card)),
  add: (card) => send(gapAfter(card).value),
  duplicate: (card) => send(`duplicate|${nameOf(card)}`),
  disable: (card) => send(`disable|${nameOf(card)}`),
  remove: (card) => send(`remove|${nameOf(card)}`),
  move: (card, arrow) => moveTo(card, gapTowards(card, arrow)),
};
