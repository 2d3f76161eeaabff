// Lists an MCP server's tools, or what it has changed, and sends back those that are ticked.

import { attempt, listOnSubmit, onSubmit, part, send, showListing } from "../importing/requests.js";
import { connectionNameFor, folded, offerList, showSize, TICKED_AT_FIRST } from "../importing/ticking.js";

const source = part("source");
const server = () => Object.fromEntries(new FormData(source));

// `before` has the ticks of the list that this one replaces. A change is never ticked for the user.
function offerChoices(form, before) {
  const isUpdate = "update" in form.dataset;
  const elements = [...form.querySelectorAll(".rows > .entry")];
  const rows = elements.map((element) => {
    const { state, effect, size, outputSize } = element.dataset;
    const box = element.querySelector("input");
    box.checked = !isUpdate && (before?.includes(box.value) ?? elements.length <= TICKED_AT_FIRST);
    const isChange = ["changed", "gone", "new"].includes(state);
    const text = folded(element.querySelector("label").textContent);
    return { element, box, text, kinds: [effect, isChange && "changes"], isAdded: ["new", "available"].includes(state), sizes: [Number(size), Number(outputSize)] };
  });
  let isNameTyped = false;
  const showTicks = offerList(form, rows, "tool", (target) => {
    isNameTyped ||= target === part("connection-name");
    show();
  });

  function show() {
    const ticked = rows.filter((row) => row.box.checked);
    const added = ticked.filter((row) => row.isAdded);
    showTicks(ticked, isUpdate ? "Only what you tick changes." : undefined);
    if (isUpdate) part("import").lastElementChild.textContent = "Update the draft";
    showSize(form, added.map((row) => row.sizes));
    form.querySelector(".weight").hidden = isUpdate && !added.length;
    if (part("access")) part("access").hidden = part("access").disabled = !added.length;
    if (part("connection-name") && !isNameTyped) part("connection-name").value = connectionNameFor(part("into").value || part("slug").value);
  }
  show();
}

async function importChosen(form) {
  const response = await send({ ...server(), into: form.elements.into.value, action: "import" }, form);
  location.assign(response.headers.get("Location"));
  return "leaving";
}

async function list(into) {
  const before = part("choices").querySelector("form");
  const form = await showListing(await send({ ...server(), into }));
  if (!form?.elements.search) return form?.querySelector("h2").focus();
  offerChoices(form, before && new FormData(before).getAll("tool"));
  onSubmit(form, () => importChosen(form));
  const listAgain = (slug) => attempt(form, () => list(slug).finally(() => (form.elements.into.value = into)));
  part("into").addEventListener("change", (event) => listAgain(event.target.value));
  part("list-again").addEventListener("click", () => listAgain(into));
  part(before ? "into" : "search").focus();
}

function showCredentialFields() {
  const kind = source.elements.auth?.value;
  for (const field of source.querySelectorAll("[data-auth]")) field.hidden = !field.dataset.auth.split(" ").includes(kind);
}

listOnSubmit(() => list(source.elements.into.value));
source.addEventListener("input", showCredentialFields);
showCredentialFields();
if ("checks" in source.dataset) source.requestSubmit();
