// The light or dark theme. It follows the system until the switch in the rail chooses the other one.
{
  const KEY = "toolrail-theme";
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (systemIsDark.matches ? "dark" : "light");
  const root = document.documentElement;

  const show = () => {
    root.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
    document.getElementById("theme-switch")?.setAttribute("aria-pressed", root.dataset.theme === "dark");
  };

  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme-switch")) return;
    const wanted = root.dataset.theme === "dark" ? "light" : "dark";
    // Switching back to the system's theme goes back to following the system.
    if (wanted === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, wanted);
    show();
  });
  document.addEventListener("DOMContentLoaded", show);
  systemIsDark.addEventListener("change", show);
  addEventListener("storage", show);
  show();
}
