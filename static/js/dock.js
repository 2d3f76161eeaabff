// The tabs under the canvas. Pressing the open one closes it.

const screen = document.querySelector(".editor-screen");
const tabs = [...document.querySelectorAll(".dock-tabs [data-tab]")];
const remembered = `dock:${location.pathname}`;

export function openPanel(name) {
  screen.dataset.dock = name;
  sessionStorage.setItem(remembered, name);
  for (const tab of tabs) tab.ariaExpanded = tab.dataset.tab === name;
  document.dispatchEvent(new CustomEvent("dock:opened", { detail: name }));
}

export const openedPanel = () => screen.dataset.dock;

function countProblems() {
  const { count, errors } = document.querySelector(".problems").dataset;
  const label = document.getElementById("problem-count");
  label.textContent = ` (${count})`;
  label.classList.toggle("error", errors !== "0");
}

for (const tab of tabs) tab.addEventListener("click", () => openPanel(openedPanel() === tab.dataset.tab ? "" : tab.dataset.tab));

document.getElementById("dock-size").addEventListener("click", ({ currentTarget }) => {
  currentTarget.ariaPressed = screen.classList.toggle("tall-dock");
});

document.addEventListener("editor:drawn", () => {
  countProblems();
  // A refused Save points the user at this list.
  if (document.querySelector("#toasts .error") && document.querySelector(".problems .error")) openPanel("problems");
});
countProblems();
openPanel(sessionStorage.getItem(remembered) ?? openedPanel());
