// Sends the step's form, as it stands, with a question about it.

// Resolves to null if there is no answer. The form works without one, and applying it reports the cause.
export async function ask(question, extra, signal) {
  const pane = document.querySelector("[data-check]");
  if (!pane) return null;
  const body = new URLSearchParams([...new FormData(pane.closest("form")), ...Object.entries(extra)]);
  const token = document.cookie.match(/toolrail_csrf=(\w+)/)?.[1] ?? "";
  try {
    const headers = { "X-CSRFToken": token, "HX-Request": "true" };
    const response = await fetch(pane.dataset[question], { method: "POST", body, headers, signal });
    return response.status === 200 ? await response.json() : null;
  } catch {
    return null;
  }
}
