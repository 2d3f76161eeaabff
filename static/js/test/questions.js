// The forms of a test's or a chat's open questions.

// What a press of one of a form's buttons sends. A field of choices may be there several times.
export const answerIn = ({ target, submitter }) => [...new FormData(target), ["question", target.dataset.question], ["outcome", submitter.value]];

// A question that is still open keeps what was typed in it, unless it was `sent` and has come back with faults.
export function keepingAnswers(holder, sent, redraw) {
  const forms = () => [...holder.querySelectorAll("[data-question]")];
  const before = new Map(forms().map((form) => [form.dataset.question, form]));
  const focused = document.activeElement;
  redraw();
  for (const form of forms()) if (form.dataset.question !== sent && before.has(form.dataset.question)) form.replaceWith(before.get(form.dataset.question));
  if (holder.contains(focused)) focused.focus({ preventScroll: true });
}

// Not on a button, which a key that is still held down would press.
export function focusQuestion(holder) {
  (holder.querySelector(".test-question [aria-invalid]") ?? holder.querySelector(".test-question .asked") ?? holder.querySelector(".test-question button"))?.focus();
}

// The second click of a double click would answer the next question, which has taken the same place.
document.addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest(".test-choices button")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });
