// Closes `{{` as it is typed. Whoever types the `}}` as well gets exactly what they typed.

const CLOSER = " }}";

// Null outside a placeholder. Inside one, whether a string or a map is still open there.
function placeholderAtEndOf(text) {
  let open = null;
  for (let at = 0; at < text.length; at++) {
    const letter = text[at];
    if (!open) {
      if (text.startsWith("{{", at)) [open, at] = [{ quote: "", maps: 0 }, at + 1];
    } else if (open.quote) {
      if (letter === "\\") at++;
      else if (letter === open.quote) open.quote = "";
    } else if (letter === "'" || letter === '"') open.quote = letter;
    else if (letter === "{") open.maps++;
    else if (letter === "}" && open.maps) open.maps--;
    else if (text.startsWith("}}", at)) [open, at] = [null, at + 1];
  }
  return open;
}

// Returns a function that closes the placeholder at the caret, if nothing does yet.
export function addBraces({ textarea, inputCommandMap, keyCommandMap }, language, type) {
  const holdsJson = () => language === "json" && /^\s*(?!\{\{)[{["]/.test(textarea.value);
  const before = () => textarea.value.slice(0, textarea.selectionStart);
  const after = () => textarea.value.slice(textarea.selectionEnd);
  const placeholderAfter = (text) => placeholderAtEndOf(holdsJson() ? text.replaceAll('\\"', '"') : text);

  function addCloser() {
    // The braces after the end of a JSON string are the JSON's own.
    const rest = (holdsJson() ? after().match(/^(?:\\.|[^"\\\n])*/)[0] : after()).split("{{")[0];
    // Text that follows at once is about to be wrapped.
    if (rest.includes("}}") || /^[\p{L}\d_.[(]/u.test(rest)) return;
    const caret = textarea.selectionStart;
    type(CLOSER);
    textarea.setSelectionRange(caret, caret);
  }

  inputCommandMap["{"] = () => {
    if (!before().endsWith("{") || placeholderAfter(before())) return false;
    addCloser();
    // Last, so that completion takes it for a key press.
    return type("{");
  };

  inputCommandMap["}"] = () => {
    const open = placeholderAfter(before());
    if (!open || open.quote || open.maps) return false;
    const [typedOver] = after().match(before().endsWith("}") ? /^ ?\}(?=\})|^\}/ : /^ ?\}(?=\})/) ?? [];
    if (!typedOver) return false;
    textarea.selectionEnd += typedOver.length;
    return type("}");
  };

  keyCommandMap.Backspace = () => {
    const caret = textarea.selectionStart;
    if (caret !== textarea.selectionEnd || !before().endsWith("{{") || !after().startsWith(CLOSER)) return false;
    textarea.setSelectionRange(caret - 1, caret + CLOSER.length);
    return document.execCommand("delete");
  };

  return () => placeholderAfter(before()) && addCloser();
}
