// Keeps the parts of a page that are marked `data-live` up to date: the runs, a call that is still running, or what
// is said of the pipeline. The attribute's value, if it has one, lists the topics of notice that concern it.

import { showDeleted } from "./deleted.js";
import { databaseAnswered, NO_DATABASE, toast } from "./page.js";

// Notices can be lost, as when Redis is down or a proxy passes no WebSocket.
const POLL_MS = 15_000;
const FAILURES = { 401: "Your login has expired. Reload the page to log in.", 503: NO_DATABASE };

// A step that the reader has opened stays open.
htmx.config.morphIgnore.push("open");

const due = new Set(); // of the parts' topics

function refresh(isConcerned = () => true) {
  for (const { dataset } of parts()) if (isConcerned(dataset.live)) due.add(dataset.live);
  sendDue();
}

const parts = () => [...document.querySelectorAll("[data-live]")];

function sendDue() {
  // htmx would drop it behind a request under way, whose reply may be older than the news.
  if (document.hidden || document.querySelector(".htmx-request")) return;
  const isPaused = (part) => part.id === "runs" && !document.getElementById("follow").checked;
  for (const part of parts()) if (due.has(part.dataset.live) && !isPaused(part)) part.dispatchEvent(new Event("refresh"));
  due.clear();
}

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  const { changed } = await event.detail.message.json();
  refresh((topic) => !topic || topic.split(" ").some((each) => changed.includes(each)));
});
document.addEventListener("htmx:finally:request", () => setTimeout(sendDue));
document.addEventListener("htmx:ws:after:connection", () => refresh());
document.addEventListener("visibilitychange", sendDue);
document.getElementById("follow")?.addEventListener("change", () => refresh());
setInterval(() => refresh(), POLL_MS);

document.addEventListener("htmx:before:swap", (event) => {
  const status = event.detail.ctx.response.status;
  // A deleted pipeline still has its runs, so only the part that follows the pipeline itself can tell.
  const isOfPipeline = event.detail.ctx.sourceElement.dataset.live?.startsWith("draft");
  if (isOfPipeline && (status < 400 || status === 404)) showDeleted(status === 404);
  if (status < 400) return databaseAnswered();
  event.preventDefault();
  if (isOfPipeline && status === 404) return;
  toast(FAILURES[status] ?? "This page could not be brought up to date.", "error");
});
