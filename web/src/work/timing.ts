// When what is shown of schedules goes out of date.

import type { Schedule } from "../api/types";

const SOON_MS = 2000;
/** Far below the 25 days at which a timer overflows. */
const LONGEST_MS = 86_400_000;

/** How long until one of these has news, if any will. No event tells of a firing. */
export function quietFor(schedules: Schedule[]): number | undefined {
  const isBusy = ({ last }: Schedule) => last?.status === "running" || last?.delivery === "pending";
  const waits = schedules.flatMap((one) => (isBusy(one) ? 0 : one.next.map((at) => at - Date.now())));
  return waits.length ? Math.min(Math.max(0, Math.min(...waits)) + SOON_MS, LONGEST_MS) : undefined;
}
