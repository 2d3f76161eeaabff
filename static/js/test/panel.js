// The Test panel. The server draws its parts; this sends the form and follows a run as it goes.

import { kept } from "../canvas/kept.js";
import { openPanel, openedPanel } from "../dock.js";
import { drawPath } from "../path.js";
import { editorAtRest, revealBlock, selectedBlock } from "./canvas.js";
import { drawPins, pinsShown } from "./pins.js";
import { clearFailure, fieldsOf, post, showFailure } from "./post.js";
import { answerIn, focusQuestion, keepingAnswers } from "./questions.js";

const element = (id) => document.getElementById(id);
const panel = element("test");
const form = element("test-form");
const draftNow = () => element("workspace").dataset.etag;
const blockShown = () => form.elements.block?.value;
const unsent = new Map(); // by block: its form as it was left
const LONGEST_ALARM_MS = 86_400_000;

let path = null;
let ticket = null; // of the run under way
let stopper = null;
let draftShown = draftNow();
let blockFollowed = selectedBlock();
let blockLastRun = null;
let alarm = null; // for the end of a Wait
let queue = Promise.resolve();

// One at a time, since each request carries the form that the last one drew. Resolves to whether its reply was drawn.
function send(action, extra = {}, answer = []) {
  queue = queue.then(async () => {
    const sent = fieldsOf(form);
    const fields = { ...sent, action, ...extra, unsent: unsent.get(extra.wanted) ?? "" };
    try {
      const html = await post(panel.dataset.url, [...Object.entries(fields), ...answer], extra.ticket ? stopper.signal : null);
      keepingAnswers(element("test-steps"), Object.fromEntries(answer).question, () => draw(html, sent));
      if (extra.ticket) clearFailure();
      return true;
    } catch (error) {
      showFailure(error);
      // The list must not name one tool while the form would run another.
      if (extra.wanted && element("test-block")) element("test-block").value = blockShown();
      return false;
    }
  });
  return queue;
}

function open(wanted) {
  send("open", { wanted });
  if (!element("test-listing").hidden) send("list");
}

function draw(html, sent) {
  const reply = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  for (const part of reply.querySelectorAll("template[data-for]")) {
    if (part.dataset.for === form.id) redrawForm(part.content, sent);
    else element(part.dataset.for).replaceChildren(part.content);
    if (part.dataset.for !== "test-listing") element(part.dataset.for).scrollTop = 0;
    if (part.dataset.for !== "test-steps") continue;
    showPath(JSON.parse(panel.querySelector("[data-path]").dataset.path));
    setAlarm();
  }
  const { pinMarks, fingerprint } = reply.getElementById("draft-state").dataset;
  drawPins(JSON.parse(pinMarks));
  const shown = panel.querySelector("[data-fingerprint]");
  markOutdated(shown !== null && shown.dataset.fingerprint !== fingerprint);
}

// On the screen, which holds both the panel and the path on the canvas.
const markOutdated = (isOutdated) => panel.closest(".editor-screen").toggleAttribute("data-test-outdated", isOutdated);

// A test goes on by itself only while the panel holds it, since its next steps have real effects.
function setAlarm() {
  clearTimeout(alarm);
  const waiting = element("test-waiting");
  const ms = Number(waiting?.dataset.wakesIn);
  if (ms < LONGEST_ALARM_MS) alarm = setTimeout(() => waiting.isConnected && !panel.closest("[data-test-outdated]") && goOn("wake"), ms);
}

function redrawForm(content, sent) {
  const typed = fieldsOf(form);
  const staysOnBlock = content.querySelector("[name=block]").value === typed.block;
  const typedMeanwhile = Object.entries(typed).filter(([name, value]) => staysOnBlock && value !== sent[name]);
  if (!staysOnBlock && typed.block) unsent.set(typed.block, String(new URLSearchParams(typed)));
  const { id, selectionStart, selectionEnd } = form.contains(document.activeElement) ? document.activeElement : {};
  const { scrollTop = 0 } = form.querySelector(".test-fields") ?? {};
  const wasOpen = element("test-caller")?.open;
  form.replaceChildren(content);
  for (const [name, value] of typedMeanwhile) Object.assign(form.elements.namedItem(name) ?? {}, { value });
  if (wasOpen) element("test-caller")?.setAttribute("open", "");
  if (staysOnBlock) form.querySelector(".test-fields").scrollTop = scrollTop;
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
  if (hadFocus) element(to)?.focus();
  element("test-progress")?.remove();
  if (!isRunning) return;
  element("test-steps").prepend(Object.assign(document.createElement("p"), { id: "test-progress", textContent: "Running…" }));
  element("test-steps").scrollTop = 0;
}

function showProgress(latest) {
  showPath(latest);
  const running = Object.values(latest).flatMap(Object.entries).filter(([, { status }]) => status === "running");
  if (running.length) element("test-progress").textContent = `Running ${running.map(([name]) => name).join(", ")}…`;
}

async function run() {
  if (ticket) return;
  takeTicket();
  const pins = pinsShown();
  const wasHidden = openedPanel() !== "test";
  if (wasHidden) openPanel("test");
  const isApplied = await editorAtRest();
  followSelection();
  await queue;
  // A test has real effects, so a tool that the user has neither pointed at nor seen in the panel is only shown.
  const isMeant = !wasHidden || [selectedBlock(), blockLastRun].includes(blockShown());
  if (isApplied && isMeant && blockShown()) {
    blockLastRun = blockShown();
    showPath(null);
    markOutdated(false);
    revealBlock(blockShown());
    await follow("run", { pins });
  } else if (!isMeant) {
    element("test-block")?.focus();
  }
  ticket = null;
  followSelection();
}

function takeTicket() {
  ticket = Math.random().toString(36).slice(2);
  stopper = new AbortController();
}

async function follow(action, extra, answer) {
  setRunning(true);
  showAnswer("reply");
  const isAnswered = await send(action, { ticket, ...extra }, answer);
  setRunning(false);
  if (stopper.signal.aborted && !isAnswered) clear("Stopped. Steps that had already run are not undone.");
  // The focus is not taken from someone who has gone on to work elsewhere.
  if (action !== "wake" && (panel.contains(document.activeElement) || document.activeElement === document.body)) {
    if (action !== "run") element("show-reply").focus();
    focusQuestion(element("test-steps"));
  }
  document.dispatchEvent(new Event("trial:finished"));
}

// With the test that waits.
async function goOn(action, answer) {
  if (ticket) return;
  takeTicket();
  const { run } = element("test-waiting").dataset;
  // What is typed in the editor may pin or disable a step that is still to come.
  if (action === "wake" || (await editorAtRest())) await follow(action, { run }, answer);
  ticket = null;
  followSelection();
}

function clear(text) {
  element("test-reply").replaceChildren();
  element("test-steps").replaceChildren(Object.assign(document.createElement("p"), { className: "muted", textContent: text }));
  showPath(null);
}

// Also while the panel is closed, since Ctrl+Enter runs what it holds.
function followSelection() {
  const block = selectedBlock();
  if (panel.hasAttribute("data-running") || block === blockFollowed) return;
  blockFollowed = block;
  if (block) open(block);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});

element("test-steps").addEventListener("submit", (event) => {
  if (!event.target.dataset.question) return;
  event.preventDefault();
  goOn("answer", answerIn(event));
});

form.addEventListener("keydown", (event) => {
  // An argument's box grows to hold several lines, but is used like an input.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || !event.target.matches("textarea[rows='1']")) return;
  event.preventDefault();
  run();
});

form.addEventListener("change", (event) => {
  if (event.target.id === "test-block") open(event.target.value);
  else if (event.target.closest("#test-caller") && !element("test-listing").hidden) send("list");
});

const BUTTONS = {
  "test-stop": () => stopper.abort(),
  "test-skip": () => goOn("skip"),
  "test-end": () => goOn("end"),
  "test-switch": () => send("switch"),
  "test-clear": () => clear("Run the draft to see each step's input and output."),
  "test-problems": () => openPanel("problems"),
  "show-reply": () => showAnswer("reply"),
  "show-listing": () => showAnswer("listing"),
};
panel.addEventListener("click", (event) => BUTTONS[event.target.closest("button")?.id]?.());

// A row has its full height only once it has been drawn open.
element("test-steps").addEventListener("click", (event) => {
  const row = event.target.closest("summary")?.parentElement;
  if (row && !row.open) requestAnimationFrame(() => requestAnimationFrame(() => row.scrollIntoView({ block: "nearest" })));
});

// A click goes back to a step's tool even if another was chosen in the panel since.
document.addEventListener("click", (event) => {
  const block = event.target.closest(".step-card")?.dataset.block;
  if (block && block === blockFollowed && block !== blockShown()) blockFollowed = null;
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || document.querySelector("#dialog, dialog[open]")) return;
  if (event.target.closest("#chat, [data-question]")) return;
  event.preventDefault();
  event.stopPropagation();
  run();
}, { capture: true });

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  const { progress, changed } = await event.detail.message.json();
  if (progress && progress.ticket === ticket && panel.hasAttribute("data-running")) showProgress(progress.path);
  if (changed.includes("pins")) send("pins");
});
document.addEventListener("htmx:ws:after:connection", () => send("pins"));

document.addEventListener("editor:drawn", () => {
  showPath(path);
  drawPins();
  followSelection();
  if (draftShown === draftNow()) return;
  draftShown = draftNow();
  // After the paint, so that the panel never slows an edit down.
  setTimeout(() => send(element("test-listing").hidden ? "refresh" : "list"), 100);
});

document.addEventListener("dock:opened", () => showPath(path));
document.addEventListener("pins:changed", () => send("pins"));

const blockBeforeReload = kept("tested", () => blockShown() ?? null);
const [pastRun, linkedBlock] = ["repeat", "try"].map((name) => new URLSearchParams(location.search).get(name));
if (pastRun || linkedBlock) {
  openPanel("test");
  history.replaceState(null, "", location.pathname);
}
if (pastRun) send("repeat", { run: pastRun });
else open(linkedBlock || (/^(subflow|disconnected):/.test(blockFollowed) ? "" : blockFollowed) || blockBeforeReload || "");
