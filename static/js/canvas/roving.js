// The canvas is one stop for Tab. Inside it, the arrow keys go from card to card and from lane to lane.

import { kept } from "./kept.js";

const STOP = "button:not(.fold, :disabled)";
const ROW = ".trigger-card, .block > header, .lane, #add-subflow";

const canvas = document.getElementById("canvas");
let stopId = "trigger-card";
let nearbyIds = []; // stand in for a stop that is gone, as after undoing the step's addition

export const isShown = (element) => element.offsetParent !== null;

export function currentStop() {
  const [own, ...nearby] = [stopId, ...nearbyIds].map((id) => document.getElementById(id));
  return [own, canvas.querySelector("[aria-current]"), ...nearby, canvas.querySelector(STOP)].find((stop) => stop && isShown(stop));
}

// Nearest first: the cards before it, those after it, its lane's first +, and then the same for what holds the lane.
function stopsAround(stop) {
  const item = stop.closest(".lane li");
  if (!item) return [stop.closest(".block")?.querySelector(".block-title")];
  const items = [...item.parentElement.children];
  const index = items.indexOf(item);
  const cards = [...items.slice(0, index + 1).reverse(), ...items.slice(index + 1)].map((each) => each.querySelector(".step-card"));
  return [...cards, items[0].querySelector(".gap"), ...stopsAround(item.parentElement)];
}

function markStop() {
  const stop = currentStop();
  for (const other of canvas.querySelectorAll("button:not([tabindex='-1'])")) other.tabIndex = -1;
  if (stop) stop.tabIndex = 0;
}

export function goTo(stop) {
  stop?.focus({ preventScroll: true });
  stop?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// The rows after `row` in reading order, or before it, nearest first.
export function rowsBeyond(row, forwards) {
  const rows = [...canvas.querySelectorAll(ROW)];
  const index = rows.indexOf(row);
  return forwards ? rows.slice(index + 1) : rows.slice(0, index).reverse();
}

export const ownStops = (row, selector = STOP) =>
  (row.matches(STOP) ? [row] : [...row.querySelectorAll(selector)]).filter((stop) => stop.closest(ROW) === row && isShown(stop));

export function nearestTo(x, elements) {
  const distance = (element) => Math.abs(element.getBoundingClientRect().left - x);
  return elements.reduce((best, element) => (distance(element) < distance(best) ? element : best));
}

function along(from, forwards) {
  const stops = [...canvas.querySelectorAll(STOP)];
  const index = stops.indexOf(from);
  return (forwards ? stops.slice(index + 1) : stops.slice(0, index).reverse()).find(isShown);
}

function across(from, forwards) {
  const landings = (row) => ownStops(row, `${STOP}:not(.between, [id^=edit-])`);
  const row = rowsBeyond(from.closest(ROW), forwards).find((each) => landings(each).length);
  return row && nearestTo(from.getBoundingClientRect().left, landings(row));
}

const DESTINATIONS = {
  ArrowRight: (from) => along(from, true),
  ArrowLeft: (from) => along(from, false),
  ArrowDown: (from) => across(from, true),
  ArrowUp: (from) => across(from, false),
  Home: (from) => ownStops(from.closest(ROW))[0],
  End: (from) => ownStops(from.closest(ROW)).at(-1),
};

canvas.addEventListener("keydown", (event) => {
  const destination = DESTINATIONS[event.key];
  if (!destination || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  goTo(event.target.matches(STOP) ? destination(event.target) : currentStop());
});

canvas.addEventListener("focusin", ({ target }) => {
  if (!target.matches(STOP)) return;
  stopId = target.id;
  nearbyIds = stopsAround(target).flatMap((stop) => stop?.id ?? []);
  markStop();
});

// Afterwards, since it needs the layout, which the rest of a redraw would have the browser work out again.
document.addEventListener("canvas:drawn", () => queueMicrotask(markStop));
canvas.addEventListener("click", () => queueMicrotask(markStop));

const place = kept("stop", () => ({ stopId, focused: canvas.contains(document.activeElement) }));
stopId = place?.stopId ?? stopId;
markStop();
if (place?.focused) currentStop()?.focus({ preventScroll: true });
