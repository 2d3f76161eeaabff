// Colours the path that a run took on the canvas.

// `path` has, by block and step, a status and a label. Null clears the colours.
export function drawPath(path) {
  for (const card of document.querySelectorAll(".step-card")) {
    const { block, step } = card.dataset;
    const inBlock = path && Object.hasOwn(path, block) ? path[block] : null;
    const ran = inBlock && Object.hasOwn(inBlock, step) ? inBlock[step] : null;
    if (inBlock) card.dataset.ran = ran?.status ?? "no";
    else delete card.dataset.ran;
    setBadge(card, "ran-badge", ran?.label);
  }
}

export function setBadge(card, kind, text) {
  let badge = card.querySelector(`:scope > .${kind}`);
  if (!text) return badge?.remove();
  badge ??= card.appendChild(Object.assign(document.createElement("span"), { className: kind }));
  badge.textContent = text;
}
