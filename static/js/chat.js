// The Chat tab. The server keeps and draws the conversation.

import { openedPanel } from "./dock.js";
import { clearFailure, fieldsOf, post, showFailure } from "./test/post.js";
import { answerIn, focusQuestion, keepingAnswers } from "./test/questions.js";

const element = (id) => document.getElementById(id);
const paragraph = (className, textContent) => Object.assign(document.createElement("p"), { className, textContent });
const [panel, form, turns, dialog] = ["chat", "chat-form", "chat-turns", "chat-dialog"].map(element);

// The news of a stopped turn comes by the socket, but there may be none, or no turn if Stop came before the message.
const WAITS_AFTER_STOP_MS = [300, 700, 1000, 2000];
// The news of a question comes by the socket too, and may not come at all from another process.
const QUESTIONS_POLL_MS = 2000;

let ticket = null; // of the message that is being answered
let stopper = null;
let queue = Promise.resolve();
let questionsQueue = Promise.resolve(); // apart, since the other waits for the turn

// In order, so that a message follows the choices made before it. Resolves to whether it was done.
function send(fields, signal) {
  queue = queue.then(async () => {
    try {
      draw(await post(panel.dataset.url, { chosen: element("chat-model")?.value ?? "", ...fields }, signal), fields);
      clearFailure();
      return true;
    } catch (error) {
      if (error.cause === "claims") refuseClaims(error.message, fields.action === "say");
      else showFailure(error);
      return false;
    }
  });
  return queue;
}

function refuseClaims(reason, wasSaying) {
  element("chat-claims").ariaInvalid = true;
  element("chat-claims-problem").textContent = wasSaying ? `The message was not sent. ${reason}` : reason;
  if (wasSaying) element("chat-claims").focus();
}

// Claims that the server does not have yet, or has refused, outlast a redraw.
function keepingClaims(sentClaims, redraw) {
  const box = element("chat-claims");
  const isUnsaved = box && box.value !== (sentClaims ?? box.defaultValue);
  const field = isUnsaved && box.closest(".field");
  redraw();
  if (field && !field.isConnected) element("chat-claims").closest(".field").replaceWith(field);
}

function draw(html, sent) {
  const reply = Object.assign(document.createElement("template"), { innerHTML: html }).content;
  const { refusal, ofClaims } = reply.firstElementChild.dataset;
  if (refusal) throw new Error(refusal, { cause: ofClaims === undefined ? "refusal" : "claims" });
  const isDialog = reply.firstElementChild.dataset.for === "chat-dialog-form";
  if (!isDialog) dialog.close();
  const { id } = document.activeElement;
  keepingClaims(sent.claims, () => {
    for (const part of reply.querySelectorAll("template[data-for]")) element(part.dataset.for).replaceChildren(part.content);
  });
  if (isDialog) {
    if (!dialog.open) dialog.showModal();
    dialog.querySelector("[aria-invalid]")?.focus();
  } else {
    element(id)?.focus();
    turns.scrollTop = turns.scrollHeight;
  }
}

async function say() {
  const box = form.elements.message;
  const message = box.value;
  if (ticket || !message.trim()) return;
  [ticket, stopper, box.value] = [Math.random().toString(36).slice(2), new AbortController(), ""];
  const pending = [paragraph("said", message), paragraph("help waiting", "Connecting…"), Object.assign(document.createElement("div"), { id: "chat-questions" })];
  turns.append(...pending);
  turns.scrollTop = turns.scrollHeight;
  panel.toggleAttribute("data-running", true);
  box.focus();
  const formerTurn = lastTurnIn(turns);
  const claims = element("chat-claims") && { claims: element("chat-claims").value };
  const poll = setInterval(showQuestions, QUESTIONS_POLL_MS);
  const answered = await send({ action: "say", message, ticket, ...claims }, stopper.signal);
  clearInterval(poll);
  pending[2].remove();
  // The server keeps a stopped turn, and says when it can be drawn.
  if (stopper.signal.aborted) Object.assign(pending[1], { className: "help", textContent: "Stopping…" });
  else for (const each of pending) each.remove();
  if (!answered && !stopper.signal.aborted) box.value = [message, box.value].filter(Boolean).join("\n");
  panel.toggleAttribute("data-running", false);
  ticket = null;
  if (stopper.signal.aborted && !(await isKept(formerTurn))) {
    for (const each of pending) each.remove();
    box.value = [message, box.value].filter(Boolean).join("\n");
  }
}

function showQuestions(answer = []) {
  const holder = element("chat-questions");
  const sent = Object.fromEntries(answer).question;
  const fields = [["action", sent ? "answer" : "questions"], ["ticket", ticket], ...answer];
  const shown = () => [...holder.children].map((each) => each.dataset.question);
  questionsQueue = questionsQueue.then(async () => {
    if (!holder?.isConnected) return;
    const html = await post(panel.dataset.url, fields).catch((error) => void (sent && showFailure(error)));
    if (html === undefined) return;
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    const before = shown();
    if (!sent && String(before) === String([...content.children].map((each) => each.dataset.question))) return;
    keepingAnswers(holder, sent, () => holder.replaceChildren(...content.children));
    if (!before.length) holder.firstElementChild?.scrollIntoView({ block: "nearest" });
    if (!sent) return;
    form.elements.message.focus();
    focusQuestion(holder);
  });
}

turns.addEventListener("submit", (event) => {
  if (!event.target.dataset.question) return;
  event.preventDefault();
  showQuestions(answerIn(event));
});

const lastTurnIn = (list) => [...list.querySelectorAll("[data-turn]")].at(-1)?.dataset.turn;

// Resolves to whether the server has a stopped turn.
async function isKept(formerTurn) {
  for (const wait of WAITS_AFTER_STOP_MS) {
    await new Promise((resolve) => setTimeout(resolve, wait));
    if (lastTurnIn(turns) !== formerTurn) return true;
    const innerHTML = await post(panel.dataset.url, { action: "open" }).catch(() => "");
    const stored = Object.assign(document.createElement("template"), { innerHTML }).content.querySelector("[data-for=chat-turns]");
    if (stored && lastTurnIn(stored.content) !== formerTurn) {
      loadIfOpen();
      return true;
    }
  }
  return false;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  say();
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.name !== "message") return;
  event.preventDefault();
  say();
});

element("chat-stop").addEventListener("click", () => stopper.abort());

element("chat-dialog-form").addEventListener("submit", (event) => {
  if (event.submitter.formMethod === "dialog") return;
  event.preventDefault();
  send({ ...fieldsOf(event.target), action: event.submitter.value });
});

// On the document, so that a confirmation has been asked for first.
document.addEventListener("click", (event) => {
  const { action, url = "", chosen } = event.target.closest("#chat [data-action]")?.dataset ?? {};
  // The model that the confirmation named, whichever is chosen by the time this is sent.
  if (action && !event.defaultPrevented) send({ action, url, ...(chosen && { chosen }) });
});

panel.addEventListener("change", ({ target }) => {
  if (target.id === "chat-model") send({ action: "choose-model", chosen: target.value });
  if (target.id === "chat-claims") send({ action: "set-claims", claims: target.value });
});

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  const { progress } = await event.detail.message.json();
  if (progress?.chatStopped) return loadIfOpen();
  const note = turns.querySelector(".waiting");
  if (!note || progress?.ticket !== ticket) return;
  if (progress.waitingFor.length) note.textContent = `Waiting for ${progress.waitingFor.join(", ")}… ${progress.note}`;
  if (progress.questions.length || element("chat-questions")?.children.length) showQuestions();
});

function loadIfOpen() {
  if (openedPanel() === "chat" && !ticket) send({ action: "open" });
}
document.addEventListener("dock:opened", loadIfOpen);
loadIfOpen();
