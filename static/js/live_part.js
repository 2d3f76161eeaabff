// Keeps the part of a page that is marked `data-live` up to date: the runs, a call that is still running, or the
// releases. The attribute's value, if it has one, is the only topic of notice that concerns it.

import { showDeleted } from "./deleted.js";
import { toast } from "./page.js";

// Notices can be lost, as when Redis is down or a proxy passes no WebSocket.
const POLL_MS = 15_000;

// A step that the reader has opened stays open.
htmx.config.morphIgnore.push("open");

let isDue = false;

function refresh() {
  if (document.hidden || document.getElementById("follow")?.checked === false) return;
  // htmx would drop it behind a request under way, whose reply may be older than the news.
  isDue = document.querySelector(".htmx-request") !== null;
  if (isDue) return;
  document.querySelector("[data-live]")?.dispatchEvent(new Event("refresh"));
}

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  const topic = document.querySelector("[data-live]")?.dataset.live;
  if (!topic || (await event.detail.message.json()).changed.includes(topic)) refresh();
});
document.addEventListener("htmx:finally:request", () => setTimeout(() => isDue && refresh()));
document.addEventListener("htmx:ws:after:connection", refresh);
document.getElementById("follow")?.addEventListener("change", refresh);
setInterval(refresh, POLL_MS);

document.addEventListener("htmx:before:swap", (event) => {
  const status = event.detail.ctx.response.status;
  if (status < 400) return showDeleted(false);
  event.preventDefault();
  if (status === 404 && location.pathname.startsWith("/pipelines/")) return showDeleted(true);
  toast(status === 401 ? "Your login has expired. Reload the page to log in." : "This page could not be brought up to date.", "error");
});
