// Turns <select multiple data-tags> into an input where Enter or Tab adds a tag.

export function setUpTags() {
  for (const select of document.querySelectorAll("select[data-tags]:not(.tomselected)")) {
    new TomSelect(select, {
      create: true,
      createOnBlur: true,
      selectOnTab: true,
      delimiter: "\n", // an enum value may hold a comma
      persist: false,
      openOnFocus: false,
      refreshThrottle: 0,
      maxOptions: 0,
      plugins: { remove_button: { title: "Remove" } },
    });
  }
}

// Tom Select listens on the document, so it would outlive the elements that a swap removes.
export function releaseTags(root) {
  for (const select of root.querySelectorAll("select.tomselected")) select.tomselect.destroy();
}
