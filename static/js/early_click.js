// The editor is on the screen before its modules have arrived. A button pressed then would do nothing,
// or have the browser send the form by itself, so the last such press is made again once they have run.

{
  const loading = new AbortController();
  let pressed = null;

  function hold(event) {
    const button = event.target.closest("main button");
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    pressed = button;
  }

  function release() {
    loading.abort();
    pressed?.click();
  }

  addEventListener("click", hold, { capture: true, signal: loading.signal });
  // After every other listener, htmx's among them.
  addEventListener("DOMContentLoaded", () => setTimeout(release));
}
