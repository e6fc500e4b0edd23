// Numbers, times and names as people read them.

const DAY_MS = 86_400_000;
const compactly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const inCents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const relatively = new Intl.RelativeTimeFormat("en");

export const compact = (count: number) => compactly.format(count);

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A turn often costs less than a cent, and must not read as free. */
export function dollars(usd: number) {
  if (usd === 0 || usd >= 0.1) return inCents.format(usd);
  return usd < 0.0001 ? "<$0.0001" : `$${usd.toFixed(usd < 0.01 ? 4 : 3).replace(/(\.\d\d+?)0+$/, "$1")}`;
}

export const percent = (part: number, whole: number) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

export function size(bytes: number) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 2 ** 20 ? `${Math.round(bytes / 1024)} KiB` : `${+(bytes / 2 ** 20).toFixed(1)} MiB`;
}

export function relative(at: number) {
  const minutes = Math.round((at - Date.now()) / 60_000);
  if (minutes === 0) return at > Date.now() + 1000 ? "in a moment" : "just now";
  if (Math.abs(minutes) < 60) return relatively.format(minutes, "minute");
  if (Math.abs(minutes) < 36 * 60) return relatively.format(Math.round(minutes / 60), "hour");
  if (Math.abs(minutes) < 14 * 1440) return relatively.format(Math.round(minutes / 1440), "day");
  return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function period(at: number) {
  const midnight = (time: number) => new Date(time).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(Date.now()) - midnight(at)) / DAY_MS);
  if (days <= 1) return days === 1 ? "Yesterday" : "Today";
  return days < 7 ? "This week" : "Earlier";
}

export const titleOf = ({ title }: { title: string }) => title || "Untitled";

/** A model's name without its provider. */
export const modelId = (name: string) => name.slice(name.indexOf("/") + 1);

export const baseName = (path: string) => path.split("/").findLast(Boolean) ?? path;

/** What a grant covers, less the digest that voids it when the program changes. */
export const scopeOf = ({ scope }: { scope: string }) => scope.replace(/ files:[0-9a-f]+$/, "");
