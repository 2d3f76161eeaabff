// Sends the description to be listed and measured, and again with what was chosen.

import { attempt, listOnSubmit, onSubmit, part, send as sendAny, showListing } from "../importing/requests.js";
import { offerChoices, tickAtFirst } from "./choices.js";
import { descriptionIn, TOO_LARGE } from "./source.js";

const source = part("source");
const send = (fields, form) => sendAny(fields, form, { 413: TOO_LARGE });
const TYPING_PAUSE_MS = 400;
let description;
let measured;

function showReview(form, html) {
  part("review").innerHTML = html;
  part("review").hidden = !html;
  form.querySelector(".operations").hidden = Boolean(html);
  form.dispatchEvent(new Event("review-toggled"));
  part("review").querySelector("h2")?.focus();
  part("back")?.addEventListener("click", () => {
    showReview(form, "");
    part("search").focus();
  });
}

async function importChosen(form) {
  const response = await send({ ...description, action: "import" }, form);
  if (response.status !== 201) return showReview(form, await response.text());
  location.assign(response.headers.get("Location"));
  return "leaving";
}

function watchAddress(field) {
  const place = part("addresses");
  let timer;
  async function check(url) {
    const html = url ? await (await send({ action: "addresses", base_url: url })).text() : "";
    if (url === field.value) place.innerHTML = html;
  }
  // If the check fails, Save still names the address.
  const checkIn = (ms) => {
    clearTimeout(timer);
    timer = setTimeout(() => check(field.value).catch(() => {}), ms);
  };
  field.addEventListener("input", () => checkIn(TYPING_PAUSE_MS));
  checkIn(0);
}

// What was typed for one pipeline is kept for another, unless that has an earlier import's choices.
function carryOver(before, form) {
  tickAtFirst(form, before && new FormData(before).getAll("operation"));
  if (!before || before.elements.earlier || form.elements.earlier) return;
  for (const field of before.querySelectorAll("#slug, #base-url, #connection, [type=password], [name=bearer], [name=output_schemas]")) {
    Object.assign(form.elements[field.name], { value: field.value, checked: field.checked });
  }
}

async function list(into) {
  const before = part("choices").querySelector("form");
  const form = await showListing(await send({ ...description, into }));
  if (!form?.elements.search) return form?.querySelector("h2").focus();
  measured ??= send({ ...description, action: "measure" }).then((answer) => answer.json()).catch(() => ({}));
  carryOver(before, form);
  offerChoices(form, measured);
  watchAddress(part("base-url"));
  onSubmit(form, () => importChosen(form));
  const listAgain = (slug) => attempt(form, () => list(slug).finally(() => (form.elements.into.value = into)));
  part("into").addEventListener("change", (event) => listAgain(event.target.value));
  part("update-instead")?.addEventListener("click", (event) => listAgain(event.target.value));
  // A review holds only for the settings that it was made with.
  form.querySelector(".destination").addEventListener("input", () => part("review").hidden || showReview(form, ""));
  part(before ? "into" : "search").focus();
}

listOnSubmit(async () => {
  [description, measured] = [await descriptionIn(source), undefined];
  await list(source.elements.into.value);
});

source.addEventListener("change", ({ target }) => target.files?.length && source.requestSubmit());

// The description came from the page for a pipeline's document.
if (source.querySelector(".offer")) {
  history.replaceState(null, "", source.action);
  if (source.elements.text.value) source.requestSubmit();
}
