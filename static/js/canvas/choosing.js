// A search box over a list of options: the palette of steps, and the finder.

import { pipelineUrl } from "../editor.js";
import { currentStop, goTo } from "./roving.js";

const element = (id) => document.getElementById(id);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function optionsOf(search) {
  const shown = [...element(search.getAttribute("aria-controls")).querySelectorAll("[role=option]:not([hidden])")];
  return shown.sort((one, other) => one.style.order - other.style.order);
}

function highlight(search, option) {
  element(search.getAttribute("aria-activedescendant"))?.removeAttribute("aria-selected");
  if (!option) return search.removeAttribute("aria-activedescendant");
  search.setAttribute("aria-activedescendant", option.id);
  option.ariaSelected = true;
  option.scrollIntoView({ block: "nearest" });
}

const wordsOf = (text) => plain(text).match(/[\p{L}\p{N}]+/gu) ?? [];

// Lower is better: the name, then the keywords, then the description. Negative if the option does not match.
function rankOf(option, typed) {
  const name = wordsOf(option.querySelector("strong").textContent);
  const keywords = wordsOf(option.dataset.keywords);
  const others = wordsOf(`${option.dataset.group} ${option.querySelector(".muted").textContent}`);
  const isIn = (...words) => typed.every((start) => words.some((word) => word.startsWith(start)));
  const tier = [
    name.join(" ") === typed.join(" "),
    name.join(" ").startsWith(typed.join(" ")),
    isIn(...name),
    typed.every((word) => keywords.includes(word)),
    isIn(...name, ...keywords),
    isIn(...name, ...keywords, ...others),
  ].indexOf(true);
  const place = isIn(...name) ? 0 : Math.max(0, keywords.findIndex((word) => word.startsWith(typed[0])));
  return tier < 0 ? tier : tier * 1000 + place;
}

function filterPalette(search) {
  const typed = wordsOf(search.value);
  const query = typed.join(" ");
  element("palette").classList.toggle("searched", query !== "");
  for (const option of element("palette").querySelectorAll("[role=option]")) {
    const rank = rankOf(option, typed);
    option.hidden = rank < 0;
    option.style.order = query ? rank : "";
  }
  const [best] = optionsOf(search);
  element("palette-note").textContent = best ? "" : "No step matches. Try another word, such as call, list or error.";
  highlight(search, query ? best : null);
}

let finding = Promise.resolve();

async function fillFinder(search) {
  const query = search.value;
  const reply = document.createElement("template");
  const response = await fetch(`${pipelineUrl}/find?${new URLSearchParams({ q: query })}`, { redirect: "error" }).catch(() => null);
  reply.innerHTML = response?.ok ? await response.text() : "";
  if (query !== search.value) return;
  const list = reply.content.firstElementChild;
  element("found").replaceChildren(...(list?.children ?? []));
  element("found-note").textContent = list?.dataset.note ?? "The search failed. Check that you are still logged in.";
  highlight(search, optionsOf(search)[0]);
}

// One search at a time, and then only for the latest text.
function find(search) {
  const query = search.value;
  finding = finding.then(() => query === search.value && fillFinder(search));
}

export function openFinder() {
  element("finder").hidden = false;
  element("find-search").select();
  element("find-search").focus();
  find(element("find-search"));
}

document.addEventListener("input", ({ target }) => {
  if (target.id === "palette-search") filterPalette(target);
  if (target.id === "find-search") find(target);
});

document.addEventListener("keydown", async (event) => {
  const search = event.target;
  if (!search.matches("#palette-search, #find-search") || !["ArrowDown", "ArrowUp", "Enter"].includes(event.key) || event.isComposing) return;
  event.preventDefault();
  if (search.id === "find-search") await finding;
  const options = optionsOf(search);
  const index = options.findIndex((option) => option.ariaSelected === "true");
  if (event.key === "Enter") options[index]?.click();
  else highlight(search, options.at(event.key === "ArrowDown" ? (index + 1) % options.length : Math.max(index, 0) - 1));
});

element("find").addEventListener("click", openFinder);
// The focus stays in the search box, so that losing it can mean that the user has gone elsewhere.
element("found").addEventListener("mousedown", (event) => event.preventDefault());
element("finder").addEventListener("focusout", () => (element("finder").hidden = document.hasFocus()));
element("finder").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault();
  goTo(currentStop());
});
