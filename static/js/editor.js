// Turns a gesture into a command for the queue, sends it with the open form, and shows the server's reply.

import { csrfHeader } from "./csrf.js";
import { typingPaused } from "./keyboard.js";
import { databaseAnswered, NO_DATABASE, toast } from "./page.js";
import { controlIn, focusOn, paneOf, rememberFocus } from "./place.js";
import { pointerReleased } from "./pointer.js";
import { advanceRevision, enqueue, isBusy, onChange, pendingCommands, renameTargets } from "./queue.js";
import { announce, parse, redraw, stampsOnScreen } from "./redraw.js";
import { beginTypeahead, endTypeahead, handOver, isTypingAhead } from "./typeahead.js";
import { editsSince, hasTyping, markTyping, markUnchanged } from "./unsaved.js";

const KEPT = "What you typed is still here.";
const FAILURES = {
  401: `You are logged out. Log in, then try again here. ${KEPT}`,
  403: "That is not allowed. Viewers cannot change a pipeline.",
  404: "This pipeline has been deleted.",
  413: "That is too large. A document can be 5 MB at most.",
  503: `${NO_DATABASE} ${KEPT}`,
};
// After any other command the pane may be about something else, so it takes no typing meanwhile.
const KEEPS_PANE = /^(refresh|apply|toggle|probe|make-key|(add|remove)-property|(add|remove|raise)-(row|argument)|move-entry)(\||$)/;
const OPENS_A_FIELD = /^(choose-type|add|add-(row|property|argument|entry|subflow))(\||$)/;
// Their field's starter text is there to be typed over.
const OPENS_STARTER_TEXT = /^add(-subflow)?(\||$)/;
// Any other command does nothing new when it is given again before its reply, unless something was typed in between.
const REPEATS = /^(apply|refresh|undo|redo|paste|duplicate|add-(row|property|argument)|move(-entry)?)(\||$)/;

const element = (id) => document.getElementById(id);
const editor = element("editor");
export const pipelineUrl = editor.dataset.url.replace(/\/edit$/, "");

// A reply moves the focus only if the user has done nothing since they gave the command.
let gestures = 0;
addEventListener("mousedown", ({ detail }) => (gestures += detail === 1), true);
addEventListener("keydown", ({ key }) => (gestures += !isTypingAhead() && !/^(Shift|Control|Meta|Alt)$/.test(key)), true);

// `action` is a verb and its targets, such as `remove|@step:4f…`. `values` go with it, and may be a function that gives them.
// Resolves to whether the command succeeded.
export function send(action, values = {}, { button = null, onlyIf = () => true } = {}) {
  const inDialog = Boolean(button?.closest("#dialog"));
  const twin = pendingCommands().findLast((each) => each.action);
  const isSame = twin?.action === action && twin.inDialog === inDialog && !Object.keys(values).length && !twin.edits?.().length;
  if (isSame && !REPEATS.test(action)) return twin.done;
  const command = { action, values, inDialog, gesture: gestures, pane: button && paneOf(button), restoreFocus: rememberFocus() };
  command.locksPanes = !KEEPS_PANE.test(action) && button?.id !== "save";
  command.run = () => !onlyIf() || isObsolete(command) || run(command);
  if (OPENS_A_FIELD.test(action)) command.typed = beginTypeahead();
  return enqueue(command);
}

// Writes what is typed in the inspector to the draft, after the commands before it. Resolves to false if either is refused.
export const applyTyping = () => (isBusy() || hasTyping() ? send("apply", {}, { onlyIf: hasTyping }) : Promise.resolve(true));

// The form whose button gave the command has been closed by an earlier one.
function isObsolete({ inDialog, pane }) {
  const panes = [...document.querySelectorAll("[data-pane]")].map(paneOf);
  return (inDialog && !element("dialog")) || (typeof pane === "string" && !panes.includes(pane));
}

async function run(command) {
  const form = command.inDialog ? element("dialog").querySelector("form") : editor;
  const { action, values, revision } = command;
  const body = new URLSearchParams(new FormData(form));
  const added = { action, etag: revision, stamps: stampsOnScreen(), ...(typeof values === "function" ? values() : values) };
  for (const field of Object.entries(added)) body.set(...field);
  const hadFocus = element("workspace").contains(document.activeElement) || command.locksPanes || isTypingAhead();
  command.edits = editsSince();
  const reply = await post(form.dataset.url, body);
  const fresh = reply && parse(reply.html);
  if (fresh?.querySelector("#question") && command.edits().length) {
    await typingPaused();
    // The conflict must show the user's version as it is now. The command itself stays refused.
    if (fresh.querySelector("#editor .conflicts")) return run(Object.assign(command, { action: "apply" })).then(() => false);
  }
  await pointerReleased();
  if (reply?.wasCurrent) advanceRevision(revision, fresh.dataset.etag);
  renameTargets(JSON.parse(fresh?.dataset.renamed ?? "[]"));
  const wasTyping = reply && show(fresh, command.edits(), command);
  lockPanes(reply?.status === 200 ? pendingCommands().slice(1) : []);
  if (reply) moveFocus(command, reply.status, wasTyping);
  if (reply?.status !== 200 || (command.typed && command.gesture === gestures)) endTypeahead();
  if (command.gesture === gestures) command.restoreFocus();
  if (reply) announce("drawn", { lostFocus: hadFocus && document.activeElement === document.body });
  return reply?.status === 200;
}

async function post(url, body) {
  try {
    // With this header, an expired login gives 401 and not the login page.
    const response = await fetch(url, { method: "POST", body, headers: { ...csrfHeader(), "HX-Request": "true" } });
    const { headers } = response;
    // Once the cookies have been cleared, the CSRF check refuses before the login is looked at.
    const status = response.status === 403 && !csrfHeader()["X-CSRFToken"] ? 401 : response.status;
    if ([200, 409, 422].includes(status)) {
      databaseAnswered();
      return { status, html: await response.text(), wasCurrent: headers.has("Toolrail-Was-Current") };
    }
    toast(FAILURES[status] ?? `The server could not do that (${status}). ${KEPT}`, "error");
    if (status === 401) offerLogin();
  } catch {
    toast(`The server cannot be reached. ${KEPT}`, "error");
  }
  return null;
}

function offerLogin() {
  const link = Object.assign(document.createElement("a"), { href: editor.dataset.login, target: "_blank", textContent: "Open the login page" });
  document.querySelector("#toasts > p").append(" ", link);
}

// Says whether anything was typed while the reply was on its way.
function show(fresh, edited, command) {
  const inspector = element("inspector");
  const isInUse = edited.some((field) => inspector.contains(field)) || pendingCommands().some((each) => each !== command && each.pane === paneOf(inspector));
  // Applying a form numbers its rows anew. If the user has gone on in it, it stays, with a state that goes on from there.
  const continued = isInUse && fresh.querySelector(`[data-pane="${CSS.escape(paneOf(inspector))}"] [data-continued]`);
  if (continued) inspector.querySelector(`[name=${continued.name}]`).value = continued.dataset.continued;
  redraw(fresh, { spared: continued ? ["#inspector"] : [], edited });
  const kept = edited.filter((field) => field.isConnected);
  if (!element("dialog")) markUnchanged();
  kept.forEach(markTyping);
  return kept.length > 0;
}

function moveFocus(command, status, wasTyping) {
  const root = element("dialog") ?? element("workspace");
  const wanted = status === 422 ? root.querySelector("[aria-invalid=true]") : element(root.dataset.focus);
  const mayMove = status === 422 ? !wasTyping : command.gesture === gestures;
  let control = controlIn(wanted);
  if (control && status === 200 && command.typed) {
    if (OPENS_STARTER_TEXT.test(command.action) && control.selectionStart != null) control.setSelectionRange(0, control.value.length);
    control = handOver(command.typed, control);
  }
  if (control && mayMove) focusOn(control);
  if (status === 422 && !wanted) root.querySelector(".problem.error")?.scrollIntoView({ block: "nearest" });
  if (root.dataset.focus || root.dataset.reveal) {
    const shown = wanted?.closest("#canvas *") ?? root.querySelector("[aria-current=true]");
    shown?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

function lockPanes(commands) {
  const isLocked = commands.some((command) => command.locksPanes);
  for (const pane of document.querySelectorAll("[data-pane]")) pane.inert = isLocked;
}

onChange(() => {
  lockPanes(pendingCommands());
  if (!isBusy()) endTypeahead();
  element("progress").classList.toggle("is-busy", isBusy());
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("#editor, #dialog form")) return;
  event.preventDefault();
  send(event.submitter.value, {}, { button: event.submitter });
});

document.addEventListener("change", (event) => {
  if (event.target.closest("[data-refresh]")) send("refresh", {}, { button: element("refresh") });
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented && !element("question")) element("cancel")?.click();
  if (event.key === "Enter" && !event.isComposing && event.target.dataset.enter) {
    event.preventDefault();
    element(event.target.dataset.enter).click();
  }
});

// Problems and the cards still warn of the address.
document.addEventListener("address-allowed", () => send("apply"));
