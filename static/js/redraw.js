// Puts the server's drawing of the editor on the page. The canvas stays where it is, and only the
// blocks that changed are replaced: laying out hundreds of them again would take longer than the edit.

// With Tabler's selectors, a new element makes the browser restyle all that follows it, so these keep their own element.
const FRAMES = ["#editor", ".stage", ".canvas-frame", "#canvas", ".drawing", ".routes", ".wired", ".loose"];
const REFILLED = "#unseen, #topbar, #trigger-card, .route, #problems, #inspector";
const FIXTURES = [".canvas-controls", "#finder", "#news"];

export function refill(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  old.replaceChildren(...fresh.childNodes);
  return old;
}

const stamped = () => [...document.querySelectorAll("#canvas [data-stamp]")];

// Sent with each request, so that the server can leave those blocks out.
export const stampsOnScreen = () => stamped().map((block) => block.dataset.stamp).join(" ");

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

// `spared` is a selector for what stays exactly as it is.
export function redrawWorkspace(fresh, spared = ":not(*)") {
  const workspace = document.getElementById("workspace");
  const blocks = new Map(stamped().map((block) => [block.dataset.stamp, block]));
  const fixtures = [...FIXTURES, ...spared.split(", ")];

  function counterpart(child, parent) {
    if (blocks.has(child.dataset.stamp)) return blocks.get(child.dataset.stamp);
    const refilled = child.matches(REFILLED) && !child.matches(spared) && parent.querySelector(`:scope > #${CSS.escape(child.id)}`);
    if (refilled) return refill(refilled, child);
    const selector = [...FRAMES, ...fixtures].find((each) => child.matches(each));
    const old = selector && parent.querySelector(`:scope > ${selector}`);
    if (old && FRAMES.includes(selector)) takeChildren(old, child);
    return old ?? child;
  }

  function takeChildren(parent, source) {
    const wanted = new Set([...source.children].map((child) => counterpart(child, parent)));
    for (const child of [...parent.children]) {
      if (!wanted.has(child) && !child.matches(spared)) child.remove();
    }
    let next = parent.firstElementChild;
    for (const child of wanted) {
      while (next && !wanted.has(next)) next = next.nextElementSibling;
      if (child === next) next = next.nextElementSibling;
      else parent.insertBefore(child, next);
    }
  }

  const [form, freshForm] = [workspace, fresh].map((root) => root.querySelector("#editor"));
  Object.assign(workspace.dataset, fresh.dataset);
  form.inert = freshForm.hasAttribute("inert");
  if (!form.querySelector(".inspector").matches(spared)) form.toggleAttribute("data-dirty", freshForm.hasAttribute("data-dirty"));
  takeChildren(workspace, fresh);
  document.dispatchEvent(new Event("canvas:drawn"));
}
