// Carries a value across a reload of this page in this tab.

// Returns what `current()` gave when the page was last left, or null.
export function kept(name, current) {
  const key = `${name}:${location.pathname}`;
  addEventListener("pagehide", () => sessionStorage.setItem(key, JSON.stringify(current())));
  return JSON.parse(sessionStorage.getItem(key));
}
