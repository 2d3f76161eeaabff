// Pan, zoom and fit.
//
// The drawing is scaled by CSS zoom inside an ordinary scrolling box, and not by a transform as a pan-and-zoom
// library would. That keeps scroll bars, the wheel, touch, sticky headings, scrolling a focused card into view and
// scrolling during a drag, all of which the browser does by itself, and text stays sharp.

import { kept } from "./kept.js";

const LEVELS = [0.3, 0.4, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2];
const MARGIN = 24;
const CONTROLS_HEIGHT = 56;
const SMALLEST_AT_FIRST = 0.6;

const canvas = document.getElementById("canvas");
const drawing = canvas.querySelector(".drawing");
let scale = 1;

export const currentScale = () => scale;

function setScale(wanted) {
  scale = Math.min(Math.max(wanted, LEVELS[0]), LEVELS.at(-1));
  Object.assign(drawing.style, { zoom: scale, minWidth: "" });
  document.getElementById("zoom-reset").textContent = `${Math.round(scale * 100)}%`;
}

// The point of the drawing that is at (x, y) of the canvas stays there.
function zoomTo(wanted, { x, y } = anchor()) {
  const [former, left, top] = [scale, canvas.scrollLeft, canvas.scrollTop];
  setScale(wanted);
  canvas.scrollTo(((left + x) * scale) / former - x, ((top + y) * scale) / former - y);
}

// An edge that is in view stays in view.
const anchor = () => ({ x: canvas.scrollLeft && canvas.clientWidth / 2, y: canvas.scrollTop && canvas.clientHeight / 2 });

export const zoomIn = () => zoomTo(LEVELS.find((level) => level > scale + 0.01) ?? scale);
export const zoomOut = () => zoomTo(LEVELS.findLast((level) => level < scale - 0.01) ?? scale);
export const resetZoom = () => zoomTo(1);

function scaleThatFits(element) {
  const { width, height } = element.getBoundingClientRect();
  return Math.min(1, (scale * (canvas.clientWidth - MARGIN)) / width, (scale * (canvas.clientHeight - CONTROLS_HEIGHT - MARGIN / 2)) / height);
}

// The whole drawing, or if that would be too small to read, the block that is being worked on.
export function fit() {
  drawing.style.minWidth = "";
  const inUse = canvas.querySelector("[aria-current], .chosen") ?? canvas.querySelector(".lane");
  const subject = (scaleThatFits(drawing) < LEVELS[0] && inUse?.closest(".block")) || drawing;
  setScale(scaleThatFits(subject));
  const [box, frame] = [subject, canvas].map((element) => element.getBoundingClientRect());
  canvas.scrollBy(box.left - frame.left - MARGIN / 2, box.top - frame.top - MARGIN / 2);
}

// The open blocks from end to end, while their text can be read. The trigger gives way if only that makes them fit.
function fitWidth() {
  const block = canvas.querySelector(".lane")?.closest(".block");
  if (!block) return;
  const overhang = () => block.getBoundingClientRect().right - canvas.getBoundingClientRect().left - canvas.clientWidth;
  if (overhang() <= 0) return;
  const room = canvas.clientWidth - MARGIN / 2;
  setScale(Math.max(SMALLEST_AT_FIRST, room / (canvas.clientWidth + overhang())));
  if (overhang() > 0 && block.getBoundingClientRect().width <= room) canvas.scrollBy(overhang() + MARGIN / 2, 0);
}

for (const [id, act] of Object.entries({ "zoom-in": zoomIn, "zoom-out": zoomOut, "zoom-reset": resetZoom, "zoom-fit": fit })) {
  document.getElementById(id).addEventListener("click", () => act());
}

// A pinch on a touchpad arrives as the wheel with Ctrl.
canvas.addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    const turn = Math.max(-15, Math.min(event.deltaY, 15));
    zoomTo(scale * Math.exp(-turn / 100), { x: event.clientX - left, y: event.clientY - top });
  },
  { passive: false },
);

let grip = null;

canvas.addEventListener("pointerdown", (event) => {
  const onScrollBar = event.target === canvas && (event.offsetX > canvas.clientWidth || event.offsetY > canvas.clientHeight);
  const onBackground = event.button === 0 && !event.target.closest("button");
  if (event.pointerType === "touch" || onScrollBar || !(onBackground || event.button === 1)) return;
  grip = { x: event.clientX + canvas.scrollLeft, y: event.clientY + canvas.scrollTop };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => grip && canvas.scrollTo(grip.x - event.clientX, grip.y - event.clientY));
canvas.addEventListener("lostpointercapture", () => (grip = null));

const view = kept("view", () => ({ scale, left: canvas.scrollLeft, top: canvas.scrollTop }));
if (view) {
  setScale(view.scale);
  canvas.scrollTo(view.left, view.top);
} else {
  fitWidth();
}
