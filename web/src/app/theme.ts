// Light or dark: as the system is, unless the person has chosen.

import { computed, effect, signal } from "@preact/signals";

const KEY = "errand.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

const usual = signal(systemTheme());
const chosen = signal(localStorage.getItem(KEY));
system.addEventListener("change", () => {
  usual.value = systemTheme();
});

export const theme = computed(() => chosen.value ?? usual.value);

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});

/** Switching back to the system's theme follows the system again. */
export function switchTheme() {
  const next = theme.value === "dark" ? "light" : "dark";
  chosen.value = next === usual.value ? null : next;
  if (chosen.value) localStorage.setItem(KEY, next);
  else localStorage.removeItem(KEY);
}
