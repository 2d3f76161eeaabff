// A new server that asks for a key is of no use without one, so its switch also makes the first.

document.addEventListener("change", ({ target }) => {
  if (target.checked) document.querySelector(`[data-with-switch="${CSS.escape(target.id)}"]`)?.click();
});
