// The server draws the editor. This only sends its forms and guards what has been typed.
//
// Other modules follow a redraw by three events on the document: `editor:redrawing` before it,
// `editor:mounting` to set up widgets before the user's place is restored, and `editor:drawn` after.
// When someone else's change is drawn and the inspector stays as it is, there is only `editor:drawn`.

import { databaseAnswered, NO_DATABASE, toast } from "./page.js";
import { focusOn, rememberPlace, requestBegan } from "./place.js";
import { redrawWorkspace, stampsOnScreen } from "./redraw.js";
import { releaseTags, setUpTags } from "./tags.js";
import { beginWaiting, endWaiting, hasLeftCanvas, whenIdle } from "./waiting.js";

const KEPT = "What you typed is still here.";
const FAILURES = {
  401: `You are logged out. Log in, then try again here. ${KEPT}`,
  403: "That is not allowed. Viewers cannot change a pipeline.",
  404: "This pipeline has been deleted.",
  413: "That is too large. A document can be 5 MB at most.",
  503: `${NO_DATABASE} ${KEPT}`,
};

const form = document.getElementById("editor");
export const pipelineUrl = form.getAttribute("hx-post").replace(/\/edit$/, "");

let dialogChanged = false;
let outcome = null; // of the request under way
let extraFields = {};
const listeners = [];

const announce = (name, detail = {}) => document.dispatchEvent(new CustomEvent(`editor:${name}`, { detail }));

// The panels under the canvas send requests of their own.
function onOwn(name, listener) {
  document.addEventListener(name, (event) => event.detail.ctx?.sourceElement.closest("#editor, #dialog") && listener(event));
}

// Posts the editor with an action that has no button of its own.
export function send(action, fields = {}) {
  whenIdle(() => {
    extraFields = fields;
    form.requestSubmit(Object.assign(document.getElementById("command"), { value: action }));
  });
}

// Writes what is typed in the inspector to the draft. Resolves to false if that is refused.
export async function applyTyping() {
  const reply = () => new Promise((resolve) => listeners.push(resolve));
  if (outcome && !(await reply())) return false;
  if (!form.hasAttribute("data-dirty")) return true;
  const applied = reply();
  send("apply");
  return applied;
}

const hasUnsavedTyping = () => dialogChanged || document.querySelector("#editor[data-dirty]") !== null;

function markChanged(element) {
  if (element.matches("[data-search]")) return;
  if (element.closest("#dialog")) dialogChanged = true;
  else if (element.closest(".inspector") && element.id !== "target") element.form?.setAttribute("data-dirty", "");
}

document.addEventListener("input", (event) => markChanged(event.target));

document.addEventListener("change", (event) => {
  if (event.target.closest("[data-refresh]")) document.getElementById("refresh").click();
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button?.matches("[data-changes]")) markChanged(button);
  if (button?.matches("[data-discards]") && dialogChanged && !confirm("Discard your changes?")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented) document.getElementById("cancel")?.click();
  if (event.key === "Enter" && !event.isComposing && event.target.dataset.enter) {
    event.preventDefault();
    document.getElementById(event.target.dataset.enter).click();
  }
});

window.addEventListener("beforeunload", (event) => {
  if (hasUnsavedTyping()) event.preventDefault();
});

// Read each time, because logging in again in another tab changes it.
export const csrfHeader = () => ({ "X-CSRFToken": document.cookie.match(/toolrail_csrf=(\w+)/)?.[1] ?? "" });

document.addEventListener("htmx:config:request", (event) => Object.assign(event.detail.ctx.request.headers, csrfHeader()));

onOwn("htmx:config:request", (event) => {
  for (const field of Object.entries({ stamps: stampsOnScreen(), ...extraFields })) event.detail.ctx.request.body.set(...field);
  extraFields = {};
});

const actionOf = (ctx) => ctx.sourceEvent.submitter?.value ?? "apply";

let hadFocus = false;

onOwn("htmx:before:request", ({ detail: { ctx } }) => {
  const action = actionOf(ctx);
  outcome = { succeeded: false };
  hadFocus = document.getElementById("workspace").contains(document.activeElement);
  requestBegan();
  // The toolbar's Save leaves the inspector on the same step.
  beginWaiting(action === "save" && ctx.sourceElement === form ? "apply" : action);
  announce("asking");
});

onOwn("htmx:after:request", (event) => {
  const { status } = event.detail.ctx.response;
  if ([200, 409, 422].includes(status)) return databaseAnswered();
  event.preventDefault();
  toast(FAILURES[status] ?? `The server could not do that (${status}). ${KEPT}`, "error");
  if (status === 401) offerLogin();
});

function offerLogin() {
  const link = Object.assign(document.createElement("a"), { href: form.dataset.login, target: "_blank", textContent: "Open the login page" });
  document.querySelector("#toasts > p").append(" ", link);
}

onOwn("htmx:error", () => toast(`The server cannot be reached. ${KEPT}`, "error"));

onOwn("htmx:before:swap", (event) => {
  event.preventDefault();
  const { status } = event.detail.ctx.response;
  const wasTyping = redraw(event.detail.tasks[0].fragment.firstElementChild);
  const dialog = document.getElementById("dialog");
  const root = dialog ?? document.getElementById("workspace");
  dialogChanged &&= dialog !== null;
  if (wasTyping && !dialog) form.setAttribute("data-dirty", "");
  const wanted = status === 422 ? root.querySelector("[aria-invalid=true]") : document.getElementById(root.dataset.focus);
  const focused = wasTyping || (hasLeftCanvas() && wanted?.closest("#canvas")) ? null : focusOn(wanted);
  // A new step's starter text is there to be typed over.
  if (status === 200 && actionOf(event.detail.ctx).startsWith("add|")) focused?.select?.();
  if (status === 422 && !wanted) root.querySelector(".problem.error")?.scrollIntoView({ block: "nearest" });
  if (root.dataset.focus || root.dataset.reveal) {
    const shown = wanted?.closest("#canvas *") ?? root.querySelector("[aria-current=true]");
    shown?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  outcome = { succeeded: status === 200, focused };
  announce("drawn", { lostFocus: hadFocus && document.activeElement === document.body });
});

onOwn("htmx:finally:request", () => {
  for (const listener of listeners.splice(0)) listener(outcome.succeeded);
  endWaiting(outcome);
  outcome = null;
});

// `fresh` is the workspace or only the dialog. Says whether anything was typed while it was on its way.
function redraw(fresh, spared) {
  const restore = rememberPlace();
  const old = document.getElementById(fresh.id);
  announce("redrawing");
  releaseTags(old);
  if (fresh.id === "dialog") old.replaceWith(fresh);
  else redrawWorkspace(fresh, spared);
  for (const part of document.querySelectorAll("#dialog, .inspector")) htmx.process(part);
  setUpTags();
  announce("mounting");
  return restore();
}

// Draws someone else's change. A form with typing in it stays, and meets that change when it is applied.
export function showLatest(fresh, inspectorIsStale) {
  const spared = "#toasts, .notice";
  const hadFocus = document.activeElement !== document.body;
  requestBegan();
  if (inspectorIsStale && !form.hasAttribute("data-dirty")) {
    redraw(fresh, spared);
  } else {
    const restore = rememberPlace();
    redrawWorkspace(fresh, `${spared}, .inspector`);
    restore();
  }
  announce("drawn", { lostFocus: hadFocus && document.activeElement === document.body });
}
