// Says under the canvas which release the replicas are serving.

// A replica that dies sends no notice.
const POLL_MS = 10_000;

const pill = document.getElementById("replicas");
let latest = 0;

async function refresh() {
  if (document.hidden) return;
  const own = ++latest;
  const reply = await fetch(pill.dataset.url, { headers: { "HX-Request": "true" } })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  if (own !== latest) return;
  pill.hidden = !reply?.line;
  pill.textContent = reply?.line ?? "";
  pill.className = `pill ${reply?.isWell ? "live" : "pending"}`;
}

document.addEventListener("htmx:ws:after:message:incoming", async (event) => {
  if ((await event.detail.message.json()).changed.includes("replicas")) refresh();
});
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, POLL_MS);
refresh();
