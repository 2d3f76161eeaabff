// Sends a resource's file with the trigger's form, when it is chosen or dropped on the content.

import { send } from "../editor.js";
import { toast } from "../page.js";

const chooser = Object.assign(document.createElement("input"), { type: "file" });
// The form may be drawn again while the user looks for the file.
const currentButton = () => document.getElementById("choose-file");

function asBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(file.size ? reader.result.slice(reader.result.lastIndexOf(",") + 1) : "");
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

async function upload(file) {
  if (!file || !currentButton()) return;
  const { command, mostBytes } = currentButton().dataset;
  // One byte over the limit is enough for the server to refuse it in its own words.
  const data = await asBase64(file.slice(0, Number(mostBytes) + 1)).catch(() => null);
  if (data === null) toast(`${file.name} cannot be read. Choose a file, and not a folder.`, "error");
  else if (currentButton()) send(command, { "upload.name": file.name, "upload.type": file.type, "upload.data": data }, { button: currentButton() });
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("#choose-file")) return;
  chooser.value = "";
  chooser.click();
});
chooser.addEventListener("change", () => upload(chooser.files[0]));

// Anywhere on the form, because a near miss would make the browser leave the page for the file.
for (const name of ["dragover", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!currentButton() || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    if (name === "drop") upload(event.dataTransfer.files[0]);
  });
}
