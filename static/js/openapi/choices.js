// Searching and ticking the operations, and asking only for the secrets that the ticked ones need.

const READS = ["GET", "HEAD", "OPTIONS"];
const TICKED_AT_FIRST = 30;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function secretName(slug, key) {
  const prefix = folded(slug).toUpperCase().match(/[A-Z0-9]+/g)?.join("_").slice(0, 40) ?? "API";
  return `${/^\d/.test(prefix) ? "API_" : ""}${prefix}_${key}`;
}

export function offerChoices(form) {
  const part = (id) => document.getElementById(id);
  const [search, tag, kind, all] = ["search", "tag", "kind", "all"].map(part);
  const mostTools = Number(form.dataset.mostTools);
  const setSecrets = new Set([...part("set-secrets").options].map((option) => option.value));
  const rows = [...form.querySelectorAll(".rows > label")].map((label) => ({
    label,
    box: label.firstElementChild,
    text: folded(`${label.dataset.method} ${label.lastElementChild.textContent}`),
    tags: [...label.querySelectorAll(".tag-name")].map((chip) => chip.textContent),
    kind: READS.includes(label.dataset.method) ? "reads" : "writes",
    credentials: label.dataset.credentials.split(" "),
  }));
  const typedIn = new Set();
  let shown = rows;

  function filter() {
    const words = folded(search.value).split(/\s+/);
    shown = [];
    for (const row of rows) {
      const isOfKind = kind.value === "ticked" ? row.box.checked : !kind.value || kind.value === row.kind;
      const matches = isOfKind && (!tag.value || row.tags.includes(tag.value)) && words.every((word) => row.text.includes(word));
      if (row.label.hidden === matches) row.label.hidden = !matches;
      if (matches) shown.push(row);
    }
    part("no-match").hidden = shown.length > 0;
  }

  function showTicks(ticked) {
    const tickedShown = shown.filter((row) => row.box.checked).length;
    all.checked = tickedShown > 0 && tickedShown === shown.length;
    all.indeterminate = tickedShown > 0 && !all.checked;
    part("shown").textContent = shown.length === rows.length ? `All: ${counted(rows.length, "operation")}` : `All that match: ${shown.length.toLocaleString("en")} of ${counted(rows.length, "operation")}`;
    const isTooMany = ticked.length > mostTools;
    const unseen = ticked.length - tickedShown;
    part("import").disabled = !ticked.length || isTooMany;
    part("import").lastElementChild.textContent = ticked.length ? `Import ${counted(ticked.length, "tool")}` : "Import";
    part("ticked").className = isTooMany ? "problem error" : "help";
    if (isTooMany) part("ticked").textContent = `A pipeline has at most ${mostTools} tools. Tick fewer.`;
    else if (!ticked.length) part("ticked").textContent = "Tick the operations to import.";
    else part("ticked").textContent = unseen ? `The filter hides ${unseen} of them.` : "";
  }

  function showSecrets(ticked) {
    const needed = new Set(ticked.flatMap((row) => row.credentials));
    for (const fields of form.querySelectorAll("[data-credential]")) {
      const key = fields.dataset.credential;
      const name = fields.querySelector("[list]");
      fields.hidden = fields.disabled = !needed.has(key) && !form.elements.bearer?.checked;
      if (!typedIn.has(name)) name.value = secretName(part("into").value || part("slug").value, key);
      const isSet = setSecrets.has(name.value.trim());
      fields.querySelector("[data-if-set]").hidden = !isSet;
      fields.querySelector("[data-if-unset]").hidden = isSet;
      fields.querySelector("[type=password]")?.toggleAttribute("disabled", isSet);
    }
  }

  function show() {
    const ticked = rows.filter((row) => row.box.checked);
    showTicks(ticked);
    showSecrets(ticked);
    part("new-pipeline").hidden = part("into").value !== "";
  }

  form.addEventListener("input", ({ target }) => {
    typedIn.add(target);
    if (target === all) for (const row of shown) row.box.checked = all.checked;
    if ([search, tag, kind].includes(target)) filter();
    show();
  });
  // Enter in the search or on a row would otherwise import whatever is ticked so far.
  form.querySelector(".operations").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  });
  if (rows.length <= TICKED_AT_FIRST) for (const row of rows) row.box.checked = true;
  show();
}
