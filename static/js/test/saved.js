// The Saved tests panel. The server draws it; a change to a test is an edit of the draft like any other.

import { openPanel, openedPanel } from "../dock.js";
import { send } from "../editor.js";
import { toast } from "../page.js";
import { fieldsOf, post } from "./post.js";

const element = (id) => document.getElementById(id);
const panel = element("saved-tests");
const dialog = element("saved-dialog");
const form = element("saved-form");
const draftNow = () => element("workspace").dataset.etag;
const asked = new URLSearchParams(location.search);

let chosen = { tool: asked.get("tool") ?? "", test: asked.get("test") ?? "" };
let draftShown = null;
let latest = 0;
let isChanging = false;

// Resolves to whether its reply was shown.
async function draw(extra = {}) {
  const own = ++latest;
  draftShown = draftNow();
  panel.ariaBusy = true;
  // Until another test is shown, Delete and Accept would act on the one that the user has left.
  const detail = panel.querySelector(".saved-detail") ?? {};
  detail.inert = Boolean(extra.test || extra.page);
  try {
    const html = await post(panel.dataset.url, { ...chosen, ...extra });
    if (own === latest) show(html);
  } catch (error) {
    draftShown = null;
    toast(error.message, "error");
  }
  if (own === latest) [panel.ariaBusy, detail.inert] = [false, false];
  return own === latest && draftShown !== null;
}

function show(html) {
  const focused = panel.contains(document.activeElement) ? document.activeElement : null;
  const { scrollTop = 0 } = panel.querySelector("ul") ?? {};
  panel.innerHTML = html;
  const row = panel.querySelector("[aria-current]");
  if (!row) return;
  chosen = { ...row.dataset };
  panel.querySelector("ul").scrollTop = scrollTop;
  row.scrollIntoView({ block: "nearest" });
  if (focused) ((!focused.dataset.test && element(focused.id)) || row).focus({ preventScroll: true });
}

function refresh() {
  if (openedPanel() === "saved" && draftShown !== draftNow()) draw();
}

const act = (action, fields = {}) => send(action, { test_tool: chosen.tool, test_name: chosen.test, ...fields });

let edited = null; // the panel may move on to another test while the form is open

function openForm(button) {
  edited = chosen;
  for (const [name, value] of Object.entries(JSON.parse(button.dataset.typed))) form.elements.namedItem(name).value = value;
  form.elements.compares.checked = "compares" in button.dataset;
  element("saved-problem").textContent = "";
  dialog.showModal();
}

form?.addEventListener("submit", (event) => {
  if (event.submitter.formMethod === "dialog") return;
  event.preventDefault();
  isChanging = true;
  chosen = edited;
  act("change-test", fieldsOf(form));
});

// A refusal belongs in the form, where what was typed still is.
function finishChange() {
  isChanging = false;
  const notice = document.querySelector(".stage > .notice");
  const refusal = notice?.querySelector("p").textContent ?? (element("editor").hasAttribute("data-dirty") && "Correct the open step first.");
  notice?.remove();
  element("saved-problem").textContent = refusal || "";
  if (refusal) return;
  chosen = { tool: edited.tool, test: form.elements.namedItem("name").value.trim() };
  dialog.close();
}

const BUTTONS = {
  "saved-run": async () => (await draw({ action: "run" })) && toast(`Ran the tests: ${panel.querySelector("[role=status]")?.textContent ?? "none"}.`),
  "saved-accept": () => act("accept-test"),
  "saved-remove": () => act("remove-test"),
  "saved-edit": openForm,
  "saved-make": (button) => send(`make-test|${button.dataset.run}`),
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("#saved-tests button, #saved-make");
  if (button?.dataset.test) draw(button.dataset);
  else if (button?.dataset.page) draw({ page: button.dataset.page });
  else BUTTONS[button?.id]?.(button);
});

document.addEventListener("editor:drawn", () => {
  if (isChanging && dialog.open) finishChange();
  const { dataset } = element("workspace");
  if (dataset.focus === panel.id) {
    dataset.focus = "";
    draw({ action: "failures" });
    openPanel("saved");
  }
  refresh();
});
document.addEventListener("dock:opened", refresh);

if (chosen.test) {
  history.replaceState(null, "", location.pathname);
  openPanel("saved");
}
refresh();
