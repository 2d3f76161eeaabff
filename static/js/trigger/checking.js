// Shows the problems of the trigger's form a moment after each key press.
// Nothing here touches what a field holds, so the caret stays where it is.

import { csrfHeader } from "../csrf.js";
import { isPointerDown } from "../pointer.js";

const PAUSE_MS = 300;

let timer = 0;
let request = new AbortController();
let typedSinceDrawing = false;

const currentForm = () => document.querySelector("#dialog [data-check-url]")?.closest("form");

function stop() {
  clearTimeout(timer);
  request.abort();
}

function checkSoon() {
  stop();
  typedSinceDrawing = true;
  timer = setTimeout(check, PAUSE_MS);
}

// Resolves to null if there is no answer. The form works without one, and Save reports the cause.
export async function askAboutForm(form, question, signal) {
  const fields = [...new FormData(form)].filter(([name]) => !/^(history|uploaded)\./.test(name));
  const body = new URLSearchParams([...fields, ...Object.entries(question)]);
  try {
    // As an htmx request, it gets 401 and not the login page once the login has expired.
    const headers = { ...csrfHeader(), "HX-Request": "true" };
    const response = await fetch(form.querySelector("[data-check-url]").dataset.checkUrl, { method: "POST", body, headers, signal });
    return response.status === 200 ? await response.json() : null;
  } catch {
    return null;
  }
}

async function check() {
  const form = currentForm();
  if (!form) return;
  const { signal } = (request = new AbortController());
  const messages = (await askAboutForm(form, { action: "check" }, signal))?.messages;
  if (signal.aborted || !messages) return;
  // A message that came now would move a button from under the press.
  if (isPointerDown()) return checkSoon();
  for (const slot of form.querySelectorAll("[data-problems-of]")) fill(slot, messages[slot.dataset.problemsOf] ?? "");
  showErrorOfFocusedField();
}

// What has not changed is left alone, so that it is not announced again.
function fill(slot, html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  if (slot.textContent.trim() === content.textContent.trim()) return;
  slot.replaceChildren(content);
  const field = document.getElementById(slot.dataset.problemsOf);
  if (field?.matches("input, textarea, select")) field.ariaInvalid = slot.querySelector(".error") ? "true" : null;
}

function showErrorOfFocusedField() {
  const notes = document.getElementById(`${document.activeElement.id}-notes`);
  if (notes?.closest("#dialog") && notes.querySelector(".error")) notes.scrollIntoView({ block: "nearest" });
}

document.addEventListener("input", ({ target }) => target.name && target.closest("[data-check-url]") && checkSoon());
document.addEventListener("editor:redrawing", stop);
// A drawing has the messages for what was sent, which may be older than the last key press.
document.addEventListener("editor:drawn", () => {
  showErrorOfFocusedField();
  if (typedSinceDrawing && currentForm()) timer = setTimeout(check, PAUSE_MS);
  typedSinceDrawing = false;
});
