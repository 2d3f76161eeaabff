// A reply replaces the editor's elements. This carries the user's place across: scrolling, open
// sections, the caret, and whatever they typed while the request was under way.

let typedMeanwhile = new Set();

document.addEventListener("input", ({ target }) => target.matches("[data-search]") || typedMeanwhile.add(target));

export function requestBegan() {
  typedMeanwhile = new Set();
}

// Every step's form uses the same ids, and so does every tool's. The pane says whose they are.
export const paneOf = (element) => element.closest("[data-pane]")?.dataset.pane;

// Returns a function that restores the place, and says whether there was typing to restore.
export function rememberPlace() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const scrolled = all("[data-keep-scroll]").map(({ id, scrollTop, scrollLeft }) => ({ id, scrollTop, scrollLeft }));
  const opened = all("details[open]").map((details) => details.id);
  const typed = [...typedMeanwhile].map((input) => {
    const { id, value, checked } = input;
    return { id, value, checked, pane: paneOf(input), tags: input.tomselect && [...input.tomselect.items] };
  });
  const { id, selectionStart, selectionEnd } = document.activeElement;

  return () => {
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    const restored = typed.filter(retype);
    for (const { id, ...offsets } of scrolled) Object.assign(document.getElementById(id) ?? {}, offsets);
    const focused = document.getElementById(id);
    if (focused === document.activeElement) return restored.length > 0;
    focused?.focus({ preventScroll: true });
    if (selectionStart != null) focused?.setSelectionRange?.(selectionStart, selectionEnd);
    return restored.length > 0;
  };
}

function retype({ id, value, checked, pane, tags }) {
  const input = document.getElementById(id);
  if (!input || paneOf(input) !== pane) return false;
  if (tags) {
    input.tomselect.addOptions(tags.map((tag) => ({ value: tag, text: tag })), true);
    input.tomselect.setValue(tags, true);
  } else {
    Object.assign(input, { value, checked });
  }
  return true;
}

// Returns the element that took the focus.
export function focusOn(element) {
  if (!element) return null;
  element.closest("details")?.setAttribute("open", "");
  const inputs = "input:not([type=hidden]), textarea, select";
  const inside = ["[aria-invalid=true]", inputs, "button"].map((selector) => element.querySelector(selector));
  const found = element.matches(`${inputs}, button`) ? element : inside.find(Boolean);
  const target = found?.tomselect?.control_input ?? found;
  target?.focus();
  target?.closest(".field")?.scrollIntoView({ block: "nearest" });
  return target;
}
