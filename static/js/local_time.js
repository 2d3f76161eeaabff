// A date and time in an Ask's form. The server reads and writes UTC, and the person types their own time.
customElements.define(
  "local-time",
  class extends HTMLElement {
    #isLocal = false;

    connectedCallback() {
      if (this.#isLocal) return;
      this.#isLocal = true;
      const input = this.querySelector("input");
      const given = new Date(input.defaultValue.replace(/Z?$/, "Z"));
      if (input.defaultValue && !isNaN(given)) input.value = new Date(given - given.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
      this.querySelector(".help").textContent = `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ")}.`;
      input.form.addEventListener("formdata", ({ formData }) => {
        const typed = new Date(input.value);
        if (!isNaN(typed)) formData.set(input.name, typed.toISOString());
      });
    }
  },
);
