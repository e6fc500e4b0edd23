// Every page. A new one is a file in pages/ and a line here.

import {
  Boxes,
  ChartColumn,
  Gauge,
  type LucideIcon,
  MessagesSquare,
  ShieldCheck,
  SquarePen,
} from "lucide-preact";
import type { ComponentType } from "preact";
import { Approvals } from "../pages/Approvals";
import { Chat } from "../pages/Chat";
import { Models } from "../pages/Models";
import { Sessions } from "../pages/Sessions";
import { Status } from "../pages/Status";
import { Usage } from "../pages/Usage";
import { pending } from "./connection";

export interface PageEntry {
  path: string;
  label: string;
  icon: LucideIcon;
  view: ComponentType;
  /** Above the recent sessions, or in the grid below them. */
  place: "top" | "bottom";
  count?: () => number | undefined;
}

// biome-ignore format: a line each
export const pages: PageEntry[] = [
  { path: "chat", label: "New chat", icon: SquarePen, view: Chat, place: "top" },
  { path: "sessions", label: "Sessions", icon: MessagesSquare, view: Sessions, place: "top" },
  { path: "approvals", label: "Approvals", icon: ShieldCheck, view: Approvals, place: "top", count: () => pending.value?.length },
  { path: "models", label: "Models", icon: Boxes, view: Models, place: "bottom" },
  { path: "usage", label: "Usage", icon: ChartColumn, view: Usage, place: "bottom" },
  { path: "status", label: "Status", icon: Gauge, view: Status, place: "bottom" },
];
