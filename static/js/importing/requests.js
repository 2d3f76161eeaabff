// How an import page talks to the server. The form #source says where the tools come from.

import { csrfHeader } from "../csrf.js";

export const part = (id) => document.getElementById(id);
const FAILURES = {
  401: "You are logged out. Log in again in another tab, then try again.",
  403: "That is not allowed. Reload the page and try again.",
};
const ASKS = 409; // the answer is a question for the user

// `failures` has the page's own messages, by status.
export async function send(fields, form, failures = {}) {
  const source = part("source");
  const body = new FormData(form);
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  if (source.elements.project) body.set("project", source.elements.project.value);
  const headers = { ...csrfHeader(), "HX-Request": "true" };
  const response = await fetch(source.action, { method: "POST", body, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const { ok, status } = response;
  if (status === 422) throw new Error(await response.text());
  if (!ok && (status !== ASKS || form)) throw new Error(failures[status] ?? FAILURES[status] ?? `The server could not do that (${status}).`);
  return response;
}

// Does one thing at a time for a form, and shows there why it failed.
export async function attempt(form, work) {
  const refusal = form.querySelector(".refusal");
  const button = form.querySelector(":scope > .btn-primary, #import");
  if (!button || button.matches(".is-working")) return;
  refusal.hidden = true;
  button.classList.add("is-working");
  document.body.classList.add("is-loading");
  try {
    if ((await work()) === "leaving") return;
  } catch (error) {
    refusal.textContent = error.message;
    refusal.hidden = false;
  }
  button.classList.remove("is-working");
  document.body.classList.remove("is-loading");
}

export function onSubmit(form, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form, work);
  });
}

// Shows a listing in place of the source, and gives its form. For a question, it shows that and gives nothing.
export async function showListing(response) {
  const [source, question, choices] = ["source", "question", "choices"].map(part);
  const html = await response.text();
  if (response.status === ASKS) {
    question.innerHTML = html;
    question.querySelector("select, button")?.focus();
    return null;
  }
  choices.innerHTML = html;
  source.hidden = true;
  part("change-source").addEventListener("click", () => {
    choices.replaceChildren();
    source.hidden = false;
    source.querySelector("[name=way]:checked").focus();
  });
  return choices.querySelector("form");
}

// `list` is called at first, and again once an address that it was refused has been allowed.
export function listOnSubmit(list) {
  const [source, question] = ["source", "question"].map(part);
  onSubmit(source, list);
  source.addEventListener("input", ({ target }) => question.contains(target) || question.replaceChildren());
  document.addEventListener("address-allowed", () => source.hidden || document.querySelector("dialog[open]") || source.requestSubmit());
}
