// All that a canvas does without changing anything. It needs neither htmx nor the editor.

import "./guide.js"; // before the zoom, which fits the width that the guide leaves
import { toggleAround } from "./folding.js";
import { fit, resetZoom, zoomIn, zoomOut } from "./zoom.js";
import "./roving.js";

const KEYS = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: resetZoom, 1: fit, c: () => toggleAround(document.activeElement) };

// A key with no modifier is a command only here, so that none fires by accident from a form.
// Keys that change a step ask for more: the focus inside the canvas itself.
export const isOnCanvas = ({ target }) => target.matches("body, #canvas, #canvas *, .canvas-controls *") && !document.getElementById("dialog");

document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key?.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey || !isOnCanvas(event)) return;
  event.preventDefault();
  act();
});
