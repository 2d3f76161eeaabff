// The list of what can be typed next. The server says what that is, and this narrows it by the word at the caret.
// The editor's own popup lives inside its scrolling box, which would clip it in a field of one line.

import { askAboutForm } from "../trigger/checking.js";
import { ask } from "./asking.js";

const MOST_SHOWN = 100;
const list = Object.assign(document.createElement("ul"), { id: "completions", role: "listbox", ariaLabel: "Completions", tabIndex: 0 });

let shown = null; // the editor, the options, which is chosen, and the word that they complete
let answer = {}; // the last question and its reply, which holds for as long as the same word is typed
let turn = 0;

export const isCompleting = () => shown !== null;

export function addCompletion(editor, language, type, closeBraces) {
  const { textarea, keyCommandMap } = editor;
  const accept = (option = shown.options[shown.at]) => {
    const { word } = shown;
    close();
    if (option.insert === word && !option.back) return false;
    const rest = editor.value.slice(textarea.selectionEnd).match(/^\w*/)[0];
    const end = textarea.selectionEnd;
    textarea.setSelectionRange(end - word.length - option.back, end + (option.insert.endsWith(rest) ? rest.length : 0));
    type(option.insert);
    closeBraces?.();
    // A name of one letter looks like a key press, and would open the list again.
    close();
    return true;
  };
  const whileShown = (key, command) => {
    const otherwise = keyCommandMap[key];
    keyCommandMap[key] = (event) => (shown && !event.shiftKey && !event.isComposing && command()) || otherwise?.(event);
  };
  whileShown("ArrowDown", () => choose(shown.at + 1));
  whileShown("ArrowUp", () => choose(shown.at - 1));
  whileShown("Enter", accept);
  whileShown("Tab", accept);
  whileShown("Escape", () => close() ?? true);
  keyCommandMap[" "] = (event) => event.ctrlKey && Boolean(suggest(editor, language, accept, true));

  textarea.ariaAutoComplete = "list";
  textarea.addEventListener("input", ({ inputType, data }) => {
    const isKey = inputType === "insertText" && data?.length === 1;
    if (isKey || (shown && inputType === "deleteContentBackward")) suggest(editor, language, accept, false);
    else close();
  });
  textarea.addEventListener("keydown", ({ key }) => /^(Arrow|Home|End|Page)/.test(key) && close());
  for (const name of ["blur", "pointerdown"]) textarea.addEventListener(name, close);
  textarea.addEventListener("focus", () => (answer = {}));
}

async function suggest(editor, language, accept, wasAskedFor) {
  const { textarea } = editor;
  const typed = editor.value.slice(0, textarea.selectionStart);
  const word = typed.slice(-200).match(/[\p{L}\d_]*$/u)[0];
  const before = typed.slice(0, typed.length - word.length);
  const isCode = { cel: true, python: true, sql: before.endsWith(":") }[language] ?? before.includes("{{");
  if (!isCode || !(word || wasAskedFor || /(?:[.?:'"]|\{\{ ?)$/.test(before.slice(-3)))) return close();

  if (answer.before !== before) {
    close();
    const isInTrigger = textarea.closest("[data-check-url]");
    answer = { before, reply: isInTrigger ? askAboutForm(textarea.form, { action: "complete", before }) : ask("complete", { field: textarea.name, before }) };
  }
  const mine = ++turn;
  const reply = await answer.reply;
  if (mine !== turn) return;
  const options = reply && (word || reply.eager || wasAskedFor) ? matching(reply, word) : [];
  if (options.every(({ insert }) => insert === word)) return close();
  show({ editor, options, word, accept });
}

function matching({ options, eager }, word) {
  const wanted = word.toLowerCase();
  const rank = ({ label }) => [label === word, label.toLowerCase().startsWith(wanted), eager && label.toLowerCase().includes(wanted)].indexOf(true);
  return options.filter((option) => rank(option) >= 0).sort((one, other) => rank(one) - rank(other)).slice(0, MOST_SHOWN);
}

function show(state) {
  shown = state;
  const rows = state.options.map((option, position) => {
    const row = Object.assign(document.createElement("li"), { id: `completion-${position}`, role: "option" });
    for (const text of [option.label, option.detail]) row.append(Object.assign(document.createElement("span"), { textContent: text }), " ");
    row.addEventListener("click", () => state.accept(option));
    return row;
  });
  list.replaceChildren(...rows);
  state.editor.textarea.closest(".inspector, .dialog").append(list);
  state.editor.textarea.setAttribute("aria-controls", list.id);
  place();
  choose(0);
}

function place() {
  const box = shown.editor.container.getBoundingClientRect();
  const line = shown.editor.lines[shown.editor.activeLine].getBoundingClientRect();
  const [top, bottom] = [Math.max(line.top, box.top) - 8, Math.min(line.bottom, box.bottom) + 8];
  const width = Math.min(box.width, 340);
  Object.assign(list.style, { left: `${box.left}px`, width: `${width}px` });
  list.style.top = `${bottom + list.offsetHeight < innerHeight ? bottom : top - list.offsetHeight}px`;
}

function choose(position) {
  shown.at = (position + shown.options.length) % shown.options.length;
  for (const [each, row] of [...list.children].entries()) row.ariaSelected = each === shown.at;
  list.children[shown.at].scrollIntoView({ block: "nearest" });
  shown.editor.textarea.setAttribute("aria-activedescendant", list.children[shown.at].id);
  return true;
}

function close() {
  turn += 1;
  if (!shown) return;
  for (const name of ["aria-controls", "aria-activedescendant"]) shown.editor.textarea.removeAttribute(name);
  shown = null;
  list.remove();
  document.dispatchEvent(new Event("completion:closed"));
}

// The field keeps the focus.
list.addEventListener("mousedown", (event) => event.preventDefault());
document.addEventListener("scroll", ({ target }) => shown && target !== list && place(), { capture: true });
document.addEventListener("editor:redrawing", close);
document.addEventListener("trial:finished", () => (answer = {}));
