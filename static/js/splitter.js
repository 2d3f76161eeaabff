// The edge between the canvas and the inspector. This browser remembers where it was put.

const KEY = "toolrail-inspector-width";
const NARROWEST = 340;
const LEFT_FOR_CANVAS = 420;
const WIDE = 720; // 80 columns of code
const KEY_STEP = 40;

const splitter = document.getElementById("splitter");
const screen = splitter.parentElement;

const width = () => document.querySelector(".inspector").offsetWidth;
const widest = () => Math.max(NARROWEST, screen.clientWidth - LEFT_FOR_CANVAS);

function show() {
  const wanted = Number(localStorage.getItem(KEY));
  screen.style.setProperty("--inspector-width", wanted ? `clamp(${NARROWEST}px, ${wanted}px, 100% - ${LEFT_FOR_CANVAS}px)` : "");
  Object.assign(splitter, { ariaValueMin: NARROWEST, ariaValueMax: widest(), ariaValueNow: width() });
}

function resize(wanted) {
  localStorage.setItem(KEY, Math.round(Math.min(Math.max(wanted, NARROWEST), widest())));
  show();
}

function widenOrReset() {
  if (localStorage.getItem(KEY) === null) return resize(WIDE);
  localStorage.removeItem(KEY);
  show();
}

const KEYS = {
  ArrowLeft: () => resize(width() + KEY_STEP),
  ArrowRight: () => resize(width() - KEY_STEP),
  Home: () => resize(NARROWEST),
  End: () => resize(widest()),
  Enter: widenOrReset,
};

splitter.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});

let grip = null;

splitter.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  grip = event.clientX + width();
  splitter.setPointerCapture(event.pointerId);
});
splitter.addEventListener("pointermove", ({ clientX }) => grip !== null && grip - clientX !== width() && resize(grip - clientX));
splitter.addEventListener("lostpointercapture", () => (grip = null));
splitter.addEventListener("dblclick", widenOrReset);
// The inspector may have been hidden when it was last measured.
splitter.addEventListener("focus", show);
addEventListener("resize", show);
show();
