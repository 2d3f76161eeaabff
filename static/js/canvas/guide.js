// The guide fills the inspector while nothing is selected. Once it is closed, the canvas has that width instead.

const KEY = "toolrail-guide-closed";

const screen = document.querySelector(".editor-screen");
const canvas = document.getElementById("canvas");
const drawing = canvas.querySelector(".drawing");

function layOut() {
  const hide = localStorage.getItem(KEY) !== null && document.getElementById("close-guide") !== null;
  if (hide === screen.classList.contains("no-inspector")) return;
  const left = canvas.scrollLeft;
  screen.classList.toggle("no-inspector", hide);
  // A wider canvas cannot scroll as far, which would shift the cards under the pointer.
  drawing.style.minWidth = hide && left ? `${(left + canvas.clientWidth) / (drawing.style.zoom || 1)}px` : "";
  canvas.scrollLeft = left;
  if (!hide) uncover(canvas.querySelector(".step-card[aria-current]"));
}

// Only if the inspector covers all of the card, for then the pointer that pressed it is no longer over the canvas.
function uncover(card) {
  if (card?.getBoundingClientRect().left > canvas.getBoundingClientRect().right) card.scrollIntoView({ block: "nearest", inline: "nearest" });
}

if (document.getElementById("show-guide")) {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("#close-guide, #show-guide");
    if (!button) return;
    const closing = button.id === "close-guide";
    if (closing) localStorage.setItem(KEY, "");
    else localStorage.removeItem(KEY);
    layOut();
    document.getElementById(closing ? "show-guide" : "close-guide").focus();
  });
  document.addEventListener("canvas:drawn", layOut);
  layOut();
}
