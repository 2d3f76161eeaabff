// A reply replaces many of the editor's elements. This carries the user's place across: scrolling, open sections and the caret.

// Every step's form uses the same ids, and so does every tool's. The pane says whose they are.
export const paneOf = (element) => element.closest("[data-pane]")?.dataset.pane;

// Returns a function that restores the place.
export function rememberPlace() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const scrolled = all("[data-keep-scroll]").map(({ id, scrollTop, scrollLeft }) => ({ id, scrollTop, scrollLeft }));
  const opened = all("details[open]").map((details) => details.id);
  const { id, selectionStart, selectionEnd, dataset, value } = document.activeElement;

  return () => {
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    for (const { id, ...offsets } of scrolled) Object.assign(document.getElementById(id) ?? {}, offsets);
    // A card is found by its step's id, since its own holds the step's name.
    const focused = dataset.id ? document.querySelector(`[data-id="${CSS.escape(dataset.id)}"]`) : document.getElementById(id);
    if (focused === document.activeElement) return;
    focused?.focus({ preventScroll: true });
    if (selectionStart == null || !focused?.setSelectionRange) return;
    // Someone else may have changed the text, and what was its end may now be the middle of a word.
    if (selectionStart === value.length) focused.setSelectionRange(focused.value.length, focused.value.length);
    else focused.setSelectionRange(selectionStart, selectionEnd);
  };
}

// A pane that waits for a reply gives up the focus. Returns a function that gives it back, if nothing else has taken it.
export function rememberFocus() {
  const focused = document.activeElement;
  const pane = paneOf(focused);
  const isSame = (each) => paneOf(each) === pane && (focused.id ? each.id === focused.id : each.name === "action" && each.value === focused.value);

  return () => {
    if (document.activeElement !== document.body) return;
    const all = document.querySelectorAll("#dialog :is(input, textarea, select, button), #inspector button");
    (focused.isConnected ? focused : [...all].find(isSame))?.focus({ preventScroll: true });
  };
}

// The control that stands for an element, which may be a whole group of fields.
export function controlIn(element) {
  if (!element) return null;
  const inputs = "input:not([type=hidden]), textarea, select";
  const inside = ["[aria-invalid=true]", inputs, "button"].map((selector) => element.querySelector(selector));
  const found = element.matches(`${inputs}, button`) ? element : inside.find(Boolean);
  return found?.tomselect?.control_input ?? found;
}

export function focusOn(control) {
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  control.closest(".field")?.scrollIntoView({ block: "nearest" });
}
