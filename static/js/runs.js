// Keeps the list of runs, and the page of a call that is still running, up to date.

import { toast } from "./page.js";

// Notices can be lost, as when Redis is down or a proxy passes no WebSocket.
const POLL_MS = 15_000;

// A step that the reader has opened stays open.
htmx.config.morphIgnore.push("open");

function refresh() {
  if (document.hidden || document.getElementById("follow")?.checked === false) return;
  document.querySelector("[data-live]")?.dispatchEvent(new Event("refresh"));
}

document.addEventListener("htmx:ws:after:message:incoming", refresh);
document.addEventListener("htmx:ws:after:connection", refresh);
document.getElementById("follow")?.addEventListener("change", refresh);
setInterval(refresh, POLL_MS);

document.addEventListener("htmx:before:swap", (event) => {
  const status = event.detail.ctx.response.status;
  if (status < 400) return;
  event.preventDefault();
  toast(status === 401 ? "Your login has expired. Reload the page to log in." : "The runs could not be loaded.", "error");
});
