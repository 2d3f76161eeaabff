// A reply replaces the editor's elements. This carries the user's place across: scrolling, open
// sections, the caret, and whatever they typed while the request was under way.

let typedMeanwhile = new Set();

document.addEventListener("input", (event) => typedMeanwhile.add(event.target));

export function requestBegan() {
  typedMeanwhile = new Set();
}

// Returns a function that restores the place, and says whether there was typing to restore.
export function rememberPlace() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const scrolled = all("[data-keep-scroll]").map(({ id, scrollTop, scrollLeft }) => ({ id, scrollTop, scrollLeft }));
  const opened = all("details[open]").map((details) => details.id);
  const typed = [...typedMeanwhile].filter((input) => input.name && !input.multiple);
  const { id, selectionStart, selectionEnd } = document.activeElement;

  return () => {
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    for (const { id, value, checked } of typed) Object.assign(document.getElementById(id) ?? {}, { value, checked });
    for (const { id, ...offsets } of scrolled) Object.assign(document.getElementById(id) ?? {}, offsets);
    const focused = document.getElementById(id);
    focused?.focus({ preventScroll: true });
    if (selectionStart != null) focused?.setSelectionRange?.(selectionStart, selectionEnd);
    return typed.length > 0;
  };
}

export function focusOn(element) {
  if (!element) return;
  element.closest("details")?.setAttribute("open", "");
  const inputs = "input:not([type=hidden]), textarea, select";
  const target = element.matches(inputs) ? element : (element.querySelector(inputs) ?? element.querySelector("button"));
  (target?.tomselect?.control_input ?? target)?.focus();
}
