// The browser's part of the trigger's form, which the server draws.

import "./access.js";
import "./checking.js";
import "./undoing.js";
import "./uploading.js";

// A new pipeline's page arrives with the form open.
const dialog = document.getElementById("dialog");
if (dialog && !dialog.contains(document.activeElement)) document.getElementById(dialog.dataset.focus)?.focus();
