// What every page has: copy buttons, confirmations and toasts.

export function toast(text, level = "success") {
  const note = document.createElement("p");
  note.className = `note-toast ${level}`;
  note.textContent = text;
  document.getElementById("toasts").replaceChildren(note);
}

async function copy(text) {
  // Browsers offer the clipboard only on HTTPS and localhost.
  if (!navigator.clipboard) return prompt("Copy this:", text);
  await navigator.clipboard.writeText(text);
  toast("Copied.");
}

document.addEventListener("click", (event) => {
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  const text = event.target.closest("[data-copy]")?.dataset.copy;
  if (text) copy(text);
  event.target.closest(".note-toast")?.remove();
});

export const NO_DATABASE = "Toolrail cannot use its database. Deployed tools keep answering.";

// Call it after a reply that needed the database.
export function databaseAnswered() {
  if (document.querySelector("#toasts .error")?.textContent.startsWith(NO_DATABASE)) toast("Toolrail can use its database again.");
}
