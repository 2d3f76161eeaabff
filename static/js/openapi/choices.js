// Offering the operations, and asking only for the credentials that the ticked ones need.

import { part } from "../importing/requests.js";
import { connectionNameFor, folded, offerList, showSize, TICKED_AT_FIRST } from "../importing/ticking.js";

const READS = ["GET", "HEAD", "OPTIONS"];
const DOCUMENT_BYTES = 5 * 1024 * 1024;
const NEW_CONNECTION = "+";

function secretName(slug, key) {
  const prefix = folded(slug).toUpperCase().match(/[A-Z0-9]+/g)?.join("_").slice(0, 40) ?? "API";
  return `${/^\d/.test(prefix) ? "API_" : ""}${prefix}_${key}`;
}

// An update starts from the tools that the draft has. `before` has the ticks of the list that this one replaces.
export function tickAtFirst(form, before) {
  const labels = form.querySelectorAll(".rows > label");
  for (const { dataset, firstElementChild: box } of labels) {
    box.checked = form.elements.earlier ? "imported" in dataset : (before?.includes(box.value) ?? labels.length <= TICKED_AT_FIRST);
  }
}

// `measured` is a promise of each operation's bytes in tools/list: without its output schema, and of that schema.
export function offerChoices(form, measured) {
  const setSecrets = new Set([...part("set-secrets").options].map((option) => option.value));
  const rows = [...form.querySelectorAll(".rows > label")].map((label) => ({
    element: label,
    box: label.firstElementChild,
    text: folded(`${label.dataset.method} ${label.lastElementChild.textContent}`),
    tags: [...label.querySelectorAll(".tag-name")].map((chip) => chip.textContent),
    kinds: [READS.includes(label.dataset.method) ? "reads" : "writes", "new" in label.dataset && "new"],
    isImported: "imported" in label.dataset,
    credentials: label.dataset.credentials.split(" "),
  }));
  const typedIn = new Set([...form.querySelectorAll("[list]")].filter((name) => name.value));
  const isUpdate = () => form.elements.earlier?.value === "update";
  const showTicks = offerList(form, rows, "operation", (target) => {
    typedIn.add(target);
    if (target === part("connection")) followConnection();
    show();
  });
  let sizes;

  function showMeasured(ticked) {
    const known = Object.values(sizes ?? {});
    // Those that a very large description left no time to measure count as average ones.
    const average = [0, 1].map((at) => known.reduce((sum, size) => sum + size[at], 0) / known.length);
    showSize(form, known.length ? ticked.map((row) => sizes[row.box.value] ?? average) : [], DOCUMENT_BYTES);
    if (!sizes) part("size").textContent = "Measuring the tools…";
  }

  function showCredentials(ticked) {
    const needed = new Set(ticked.flatMap((row) => row.credentials));
    const slug = part("into").value || part("slug").value;
    const isNew = part("connection").value === NEW_CONNECTION;
    const isStored = !isNew && part("connection").value !== "";
    part("connection-name").hidden = !isNew;
    if (!typedIn.has(part("connection-name"))) part("connection-name").value = connectionNameFor(slug);
    if (part("undeclared")) part("undeclared").hidden = isStored;
    for (const fields of form.querySelectorAll("[data-credential]")) {
      const key = fields.dataset.credential;
      const name = fields.querySelector("[list]");
      fields.hidden = fields.disabled = isStored || (!needed.has(key) && !form.elements.bearer?.checked);
      if (!typedIn.has(name)) name.value = secretName(slug, key);
      const isSet = !isNew && setSecrets.has(name.value.trim());
      fields.querySelector("[data-secret]").hidden = isNew;
      fields.querySelector("[data-if-set]").hidden = !isSet;
      fields.querySelector("[data-if-unset]").hidden = isSet;
      const value = fields.querySelector("[type=password]");
      if (value) Object.assign(value, { disabled: isSet, placeholder: isNew ? "" : "Now, or later under Secrets" });
    }
  }

  function followConnection() {
    const url = part("connection").selectedOptions[0].dataset.url?.replace(/\/$/, "");
    if (!url || `${part("base-url").value}/`.startsWith(`${url}/`)) return;
    part("base-url").value = url;
    part("base-url").dispatchEvent(new Event("input", { bubbles: true }));
  }

  function show() {
    const ticked = rows.filter((row) => row.box.checked);
    showTicks(ticked);
    if (isUpdate()) part("import").lastElementChild.textContent = part("review").hidden ? "Review the update" : "Update the draft";
    showMeasured(ticked);
    showCredentials(ticked);
    if (part("access")) part("access").hidden = part("access").disabled = ticked.every((row) => row.isImported && isUpdate());
  }

  form.addEventListener("review-toggled", show);
  measured.then((answer) => {
    sizes = answer;
    if (form.isConnected) show();
  });
  show();
}
