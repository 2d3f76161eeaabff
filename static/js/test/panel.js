// The Test panel. The server draws its parts; this sends the form and follows a run as it goes.

import { openPanel, openedPanel } from "../dock.js";
import { applyTyping } from "../editor.js";
import { toast } from "../page.js";
import { drawPath } from "../path.js";
import { drawPins } from "./pins.js";
import { fieldsOf, post } from "./post.js";

const element = (id) => document.getElementById(id);
const panel = element("test");
const form = element("test-form");
const draftNow = () => element("workspace").dataset.etag;
const selectedBlock = () => document.querySelector(".step-card[aria-current]")?.dataset.block;

let path = null;
let ticket = null; // of the run under way
let stopper = null;
let draftShown = draftNow();
let blockFollowed = null;
let queue = Promise.resolve();

// One at a time, since each request carries the form that the last one drew.
function send(action, extra = {}) {
  queue = queue.then(async () => {
    const sent = fieldsOf(form);
    try {
      draw(await post(panel.dataset.url, { ...sent, action, ...extra }, action === "run" ? stopper.signal : null), sent);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "error");
    }
  });
  return queue;
}

function draw(html, sent) {
  const reply = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  for (const part of reply.querySelectorAll("template[data-for]")) {
    if (part.dataset.for === form.id) redrawForm(part.content, sent);
    else element(part.dataset.for).replaceChildren(part.content);
    if (part.dataset.for !== "test-listing") element(part.dataset.for).scrollTop = 0;
    if (part.dataset.for === "test-steps") showPath(JSON.parse(panel.querySelector("[data-path]").dataset.path));
  }
  drawPins(JSON.parse(reply.getElementById("pinned").dataset.pins));
}

function redrawForm(content, sent) {
  const typedMeanwhile = Object.entries(fieldsOf(form)).filter(([name, value]) => value !== sent[name]);
  const { id, selectionStart, selectionEnd } = form.contains(document.activeElement) ? document.activeElement : {};
  const { scrollTop = 0 } = form.querySelector(".test-fields") ?? {};
  const wasOpen = element("test-caller")?.open;
  form.replaceChildren(content);
  for (const [name, value] of typedMeanwhile) Object.assign(form.elements.namedItem(name) ?? {}, { value });
  element("test-caller").open ||= wasOpen;
  form.querySelector(".test-fields").scrollTop = scrollTop;
  element(id)?.focus({ preventScroll: true });
  if (selectionStart != null) element(id)?.setSelectionRange?.(selectionStart, selectionEnd);
  form.querySelector("[aria-invalid]")?.focus();
}

function showPath(latest) {
  path = latest;
  drawPath(openedPanel() === "test" ? path : null);
}

function showAnswer(wanted) {
  for (const name of ["reply", "listing"]) {
    element(`show-${name}`).ariaPressed = name === wanted;
    element(`test-${name}`).hidden = name !== wanted;
  }
  if (wanted === "listing") send("list");
}

function setRunning(isRunning) {
  const [from, to] = isRunning ? ["test-run", "test-stop"] : ["test-stop", "test-run"];
  const hadFocus = document.activeElement === element(from);
  panel.toggleAttribute("data-running", isRunning);
  if (hadFocus) element(to).focus();
}

async function run() {
  if (ticket) return;
  ticket = Math.random().toString(36).slice(2);
  stopper = new AbortController();
  if (openedPanel() !== "test") openPanel("test");
  if (await applyTyping()) {
    setRunning(true);
    showAnswer("reply");
    showPath(null);
    await send("run", { ticket });
    setRunning(false);
    if (stopper.signal.aborted) clear("Stopped. Steps that had already run are not undone.");
    document.dispatchEvent(new Event("trial:finished"));
  }
  ticket = null;
}

function clear(text) {
  element("test-reply").replaceChildren();
  element("test-steps").replaceChildren(Object.assign(document.createElement("p"), { className: "muted", textContent: text }));
  showPath(null);
}

function followSelection() {
  const block = selectedBlock();
  if (openedPanel() !== "test" || ticket || block === blockFollowed) return;
  blockFollowed = block;
  const choice = element("test-block");
  if (choice?.value !== block && [...(choice?.options ?? [])].some(({ value }) => value === block)) send("open", { block });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});

form.addEventListener("keydown", (event) => {
  // An argument's box grows to hold several lines, but is used like an input.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea[rows='1']")) return;
  event.preventDefault();
  run();
});

form.addEventListener("change", (event) => {
  if (event.target.id === "test-block") send("open");
  else if (event.target.closest("#test-caller") && !element("test-listing").hidden) send("list");
});

const BUTTONS = {
  "test-stop": () => stopper.abort(),
  "test-switch": () => send("switch"),
  "test-clear": () => clear("Run the draft to see each step's input and output."),
  "test-problems": () => openPanel("problems"),
  "show-reply": () => showAnswer("reply"),
  "show-listing": () => showAnswer("listing"),
};
panel.addEventListener("click", (event) => BUTTONS[event.target.closest("button")?.id]?.());

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || document.querySelector("#dialog, dialog[open]")) return;
  if (event.target.closest("#chat")) return;
  event.preventDefault();
  event.stopPropagation();
  run();
}, { capture: true });

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  const { progress } = await event.detail.message.json();
  if (progress && progress.ticket === ticket && panel.hasAttribute("data-running")) showPath(progress.path);
});

document.addEventListener("editor:drawn", () => {
  showPath(path);
  drawPins();
  followSelection();
  if (draftShown === draftNow()) return;
  draftShown = draftNow();
  // After the paint, so that the panel never slows an edit down.
  setTimeout(() => send(element("test-listing").hidden ? "refresh" : "list"), 100);
});

document.addEventListener("dock:opened", () => {
  showPath(path);
  followSelection();
});
document.addEventListener("pins:changed", () => send("refresh"));

const pastRun = new URLSearchParams(location.search).get("repeat");
if (pastRun) {
  openPanel("test");
  history.replaceState(null, "", location.pathname);
}
send(pastRun ? "repeat" : "open", { run: pastRun });
