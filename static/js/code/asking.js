// Sends the step's form, as it stands, with a question about it.

import { csrfHeader } from "../editor.js";

// Resolves to null if there is no answer. The form works without one, and applying it reports the cause.
export async function ask(question, extra, signal) {
  const pane = document.querySelector("[data-check]");
  if (!pane) return null;
  const body = new URLSearchParams([...new FormData(pane.closest("form")), ...Object.entries(extra)]);
  try {
    // As an htmx request, it gets 401 and not the login page once the login has expired.
    const headers = { ...csrfHeader(), "HX-Request": "true" };
    const response = await fetch(pane.dataset[question], { method: "POST", body, headers, signal });
    return response.status === 200 ? await response.json() : null;
  } catch {
    return null;
  }
}
