// Every page. A new one is a file in pages/ and a line here.

import {
  Activity,
  Boxes,
  CalendarClock,
  ChartColumn,
  Gauge,
  LibraryBig,
  type LucideIcon,
  MessagesSquare,
  ShieldCheck,
  SquarePen,
} from "lucide-preact";
import type { ComponentType } from "preact";
import { Approvals } from "../pages/Approvals";
import { Chat } from "../pages/Chat";
import { Sessions } from "../pages/Sessions";
import { pending } from "./connection";
import { lazy } from "./lazy";

export interface PageEntry {
  path: string;
  label: string;
  icon: LucideIcon;
  view: ComponentType;
  /** Above the recent sessions, or in the grid below them. */
  place: "top" | "bottom";
  count?: () => number | undefined;
}

const Schedules = lazy(async () => (await import("../pages/Schedules")).Schedules);
const Running = lazy(async () => (await import("../pages/Running")).Running);
const Library = lazy(async () => (await import("../pages/Library")).Library);
const Models = lazy(async () => (await import("../pages/Models")).Models);
const Usage = lazy(async () => (await import("../pages/Usage")).Usage);
const Status = lazy(async () => (await import("../pages/Status")).Status);

// biome-ignore format: a line each
export const pages: PageEntry[] = [
  { path: "chat", label: "New chat", icon: SquarePen, view: Chat, place: "top" },
  { path: "sessions", label: "Sessions", icon: MessagesSquare, view: Sessions, place: "top" },
  { path: "approvals", label: "Approvals", icon: ShieldCheck, view: Approvals, place: "top", count: () => pending.value?.length },
  { path: "schedules", label: "Schedules", icon: CalendarClock, view: Schedules, place: "top" },
  { path: "running", label: "Running", icon: Activity, view: Running, place: "top" },
  { path: "library", label: "Library", icon: LibraryBig, view: Library, place: "bottom" },
  { path: "models", label: "Models", icon: Boxes, view: Models, place: "bottom" },
  { path: "usage", label: "Usage", icon: ChartColumn, view: Usage, place: "bottom" },
  { path: "status", label: "Status", icon: Gauge, view: Status, place: "bottom" },
];
