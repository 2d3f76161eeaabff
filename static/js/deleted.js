// Says that the page's pipeline is gone, until one with the same slug is made.

export function showDeleted(isDeleted) {
  if (document.body.classList.contains("pipeline-deleted") === isDeleted) return;
  document.body.classList.toggle("pipeline-deleted", isDeleted);
  if (!isDeleted) return document.getElementById("deleted").remove();
  const banner = Object.assign(document.createElement("p"), { id: "deleted", className: "deleted-banner", role: "alert" });
  banner.append(
    Object.assign(document.createElement("strong"), { textContent: "This pipeline has been deleted." }),
    " Its URL no longer answers, and nothing here can be changed. ",
    Object.assign(document.createElement("a"), { href: "/", textContent: "Go to the pipelines" }),
  );
  document.querySelector(".stage, .sheet").prepend(banner);
}
