// Shows that a form or a link is waiting for the next page. Requests that a script sends show their own progress.

const loading = () => document.body.classList.add("is-loading");

// On the window, so that every other listener has had its chance to take the event over.
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method === "dialog") return;
  loading();
  event.submitter?.classList.add("is-working");
});

addEventListener("click", (event) => {
  const link = event.target.closest(".sheet a[href]:not([download], [target], [href^='#'])");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (link?.origin === location.origin && !event.defaultPrevented && !opensElsewhere) loading();
});

function stop() {
  for (const waiting of document.querySelectorAll(".is-loading, .is-working")) {
    waiting.classList.remove("is-loading", "is-working");
  }
}

// Back can bring the page up as it was left, and Stop leaves it where it is.
addEventListener("pageshow", stop);
window.navigation?.addEventListener("navigateerror", stop);
