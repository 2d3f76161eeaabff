// A past run on the canvas of its release. A card opens its step's record.

import { toast } from "./page.js";
import { drawPath } from "./path.js";

drawPath(JSON.parse(document.querySelector(".past-run").dataset.path));
const waiting = [...document.querySelectorAll('[data-ran="waiting"]')].at(-1);
const shown = waiting ?? document.querySelector('[data-ran="failed"]:not(.nest > *)') ?? document.querySelector("[data-ran]");
shown?.scrollIntoView({ block: "nearest", inline: "nearest" });

document.getElementById("canvas").addEventListener("click", (event) => {
  const card = event.target.closest(".step-card");
  if (!card) return;
  document.querySelector(".step-card[aria-current]")?.removeAttribute("aria-current");
  card.ariaCurrent = true;
  const records = [...document.querySelectorAll(".waterfall > details")];
  const own = records.filter((record) => record.dataset.of === `${card.dataset.block} ${card.dataset.step}`);
  const wanted = own.findLast((record) => record.matches(".step-failed, .step-waiting")) ?? own[0];
  for (const record of records) record.open = record === wanted;
  if (wanted) wanted.scrollIntoView({ block: "start" });
  else toast(`${card.dataset.step} did not run.`);
});
