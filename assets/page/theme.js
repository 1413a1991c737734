// Light and dark. The page follows the system until the reader chooses.
import { byId } from "page/dom.js";

const THEME_KEY = "mesamask-theme";

export function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  try {
    localStorage.setItem(THEME_KEY, dataset.theme);
  } catch {
    // Some browsers deny storage to local files; the choice then lasts until a reload.
  }
}

export function startTheme() {
  byId("theme").addEventListener("click", toggleTheme);
  try {
    const theme = localStorage.getItem(THEME_KEY);
    if (theme) document.documentElement.dataset.theme = theme;
  } catch {
    // No storage, so no earlier choice.
  }
}
