// The server draws the editor. This only sends its forms and guards what has been typed.
//
// Other modules follow a redraw by three events on the document: `editor:redrawing` before it,
// `editor:mounting` to set up widgets before the user's place is restored, and `editor:drawn` after.

import { toast } from "./page.js";
import { focusOn, rememberPlace, requestBegan } from "./place.js";
import { releaseTags, setUpTags } from "./tags.js";
import { beginWaiting, endWaiting } from "./waiting.js";

const KEPT = "What you typed is still here.";
const FAILURES = {
  401: `You are logged out. Log in again in another tab, then try again. ${KEPT}`,
  403: "That is not allowed. Viewers cannot change a pipeline.",
  404: "This pipeline has been deleted.",
  413: "That is too large. A document can be 5 MB at most.",
};

let dialogChanged = false;
let afterSwap = null;
const listeners = [];

const announce = (name) => document.dispatchEvent(new Event(`editor:${name}`));

// The panels under the canvas send requests of their own.
function onOwn(name, listener) {
  document.addEventListener(name, (event) => event.detail.ctx?.sourceElement.closest("#editor, #dialog") && listener(event));
}

function finish(outcome) {
  for (const listener of listeners.splice(0)) listener(outcome.succeeded);
  endWaiting(outcome);
}

// Writes what is typed in the inspector to the draft. Resolves to false if that is refused.
export async function applyTyping() {
  const reply = () => new Promise((resolve) => listeners.push(resolve));
  if (document.querySelector("#editor.htmx-request") && !(await reply())) return false;
  if (!document.querySelector("#editor[data-dirty]")) return true;
  const applied = reply();
  setTimeout(() => document.querySelector("#editor > [value=apply]").click());
  return applied;
}

const hasUnsavedTyping = () => dialogChanged || document.querySelector("#editor[data-dirty]") !== null;

function markChanged(element) {
  if (element.closest("#dialog")) dialogChanged = true;
  else if (element.closest(".inspector") && element.id !== "target") element.form?.setAttribute("data-dirty", "");
}

document.addEventListener("input", (event) => markChanged(event.target));

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-refresh]")) document.getElementById("refresh").click();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.matches("[data-changes]")) markChanged(button);
  if (button?.matches("[data-discards]") && dialogChanged && !confirm("Discard your changes?")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented) document.getElementById("cancel")?.click();
});

window.addEventListener("beforeunload", (event) => {
  if (hasUnsavedTyping()) event.preventDefault();
});

document.addEventListener("htmx:config:request", (event) => {
  // Read each time, because logging in again in another tab changes it.
  event.detail.ctx.request.headers["X-CSRFToken"] = document.cookie.match(/toolrail_csrf=(\w+)/)?.[1] ?? "";
});

onOwn("htmx:before:request", (event) => {
  requestBegan();
  beginWaiting(event.detail.ctx.sourceEvent.submitter?.value ?? "apply");
});

function fail(message) {
  toast(message, "error");
  finish({ succeeded: false });
}

onOwn("htmx:after:request", (event) => {
  const { status } = event.detail.ctx.response;
  if ([200, 409, 422].includes(status)) return;
  event.preventDefault();
  fail(FAILURES[status] ?? `The server could not do that (${status}). ${KEPT}`);
});

onOwn("htmx:error", () => fail(`The server cannot be reached. ${KEPT}`));

onOwn("htmx:before:swap", (event) => {
  const restore = rememberPlace();
  const { status } = event.detail.ctx.response;
  announce("redrawing");
  releaseTags(event.detail.tasks[0].target);
  afterSwap = () => {
    setUpTags();
    announce("mounting");
    const wasTyping = restore();
    const dialog = document.getElementById("dialog");
    const root = dialog ?? document.getElementById("workspace");
    dialogChanged &&= dialog !== null;
    if (wasTyping && !dialog) document.getElementById("editor").setAttribute("data-dirty", "");
    const wanted = status === 422 ? root.querySelector("[aria-invalid=true]") : document.getElementById(root.dataset.focus);
    const focused = wasTyping ? null : focusOn(wanted);
    if (status === 422 && !wanted) root.querySelector(".problem.error")?.scrollIntoView({ block: "nearest" });
    if (root.dataset.focus) root.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    announce("drawn");
    finish({ succeeded: status === 200, focused });
  };
});

document.addEventListener("htmx:before:settle", () => {
  afterSwap?.();
  afterSwap = null;
});
