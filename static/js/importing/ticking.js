// Searching and ticking what to import, and what that adds to tools/list.

import { part } from "./requests.js";

export const TICKED_AT_FIRST = 30;
const LARGE_LIST_BYTES = 100 * 1024;
const BYTES_PER_TOKEN = 4;
export const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const connectionNameFor = (slug) => folded(slug).match(/[a-z0-9_]+/g)?.join("-").slice(0, 64) ?? "";

function inUnits(bytes) {
  return bytes < 1024 * 1024 ? `${Math.ceil(bytes / 1024)} KB` : `${(bytes / 1024 / 1024).toFixed(1)} MB`;
}

// A row has its `element`, its `box`, the folded `text` to search, its `tags`, and the `kinds` that #kind shows it for.
// `onInput` is called after each input to the form. The function that is returned says how many are ticked.
export function offerList(form, rows, noun, onInput) {
  const [search, tag, kind, all] = ["search", "tag", "kind", "all"].map(part);
  const mostTools = Number(form.dataset.mostTools);
  let shown = rows;

  function filter() {
    const words = folded(search.value).split(/\s+/);
    shown = [];
    for (const row of rows) {
      const isOfKind = { "": true, ticked: row.box.checked }[kind.value] ?? row.kinds.includes(kind.value);
      const matches = isOfKind && (!tag?.value || row.tags.includes(tag.value)) && words.every((word) => row.text.includes(word));
      if (row.element.hidden === matches) row.element.hidden = !matches;
      if (matches) shown.push(row);
    }
    part("no-match").hidden = shown.length > 0;
  }

  form.addEventListener("input", ({ target }) => {
    if (target === all) for (const row of shown) row.box.checked = all.checked && !row.box.disabled;
    if ([search, tag, kind].includes(target)) filter();
    onInput(target);
  });
  // Enter in the search or on a row would otherwise import whatever is ticked so far.
  form.querySelector(".operations").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  });
  if (kind.value) filter();

  return function showTicks(ticked, whenNone = `Tick the ${noun}s to import.`) {
    const tickable = shown.filter((row) => !row.box.disabled);
    const tickedShown = tickable.filter((row) => row.box.checked).length;
    all.checked = tickedShown > 0 && tickedShown === tickable.length;
    all.indeterminate = tickedShown > 0 && !all.checked;
    part("shown").textContent = shown.length === rows.length ? `All: ${counted(rows.length, noun)}` : `All that match: ${shown.length.toLocaleString("en")} of ${counted(rows.length, noun)}`;
    const isTooMany = ticked.length > mostTools;
    const unseen = ticked.length - tickedShown;
    part("import").disabled = !ticked.length || isTooMany;
    part("import").lastElementChild.textContent = ticked.length ? `Import ${counted(ticked.length, "tool")}` : "Import";
    part("ticked").className = isTooMany ? "problem error" : "help";
    if (isTooMany) part("ticked").textContent = `A pipeline has at most ${mostTools} tools. Tick fewer.`;
    else if (!ticked.length) part("ticked").textContent = whenNone;
    else part("ticked").textContent = unseen ? `The filter hides ${unseen} of them.` : "";
  };
}

// Each size is a tool's bytes without its output schema, and those of that schema. Past `mostBytes`, schemas are cut.
export function showSize(form, sizes, mostBytes = Infinity) {
  const [plain, output] = [0, 1].map((at) => sizes.reduce((sum, size) => sum + size[at], 0));
  const hasSchemas = form.elements.output_schemas.checked;
  const bytes = plain + (hasSchemas ? output : 0);
  const isLarge = bytes > LARGE_LIST_BYTES;
  const tokens = Number((bytes / BYTES_PER_TOKEN).toPrecision(2)).toLocaleString("en");
  const amount = `${bytes > mostBytes ? "up to " : ""}${inUnits(bytes)} to tools/list, about ${tokens} tokens`;
  const saving = hasSchemas && output > bytes / 10 ? `, or turn off output schemas to save ${inUnits(output)}` : "";
  const advice = ` That crowds a model's context. Tick fewer${saving}.`;
  part("size").className = isLarge ? "problem warning" : "help";
  part("size").textContent = sizes.length ? `The ticked tools add ${amount}.${isLarge ? advice : ""}` : "";
}
