// How each tool's calls are shown. A tool that is not listed gets its name, arguments and result.

import {
  Activity,
  AudioLines,
  BookOpen,
  Bot,
  CalendarClock,
  FilePen,
  FileText,
  FolderSearch,
  Globe,
  History,
  Image,
  KeyRound,
  ListChecks,
  type LucideIcon,
  MessageCircleQuestion,
  Search,
  StickyNote,
  Terminal,
  Wrench,
} from "lucide-preact";
import type { Call } from "../api/types";

/** As the model wrote them, so of any shape. */
export type Args = Record<string, unknown>;

interface ToolView {
  icon: LucideIcon;
  verb: string;
  /** The arguments that name what it works on. The first that is given is shown. */
  subject?: string[];
  /** Its live output is a subagent's steps, and its result Markdown. */
  isAgent?: boolean;
  /** Its result says only that the work has begun. */
  isJob?: boolean;
}

const VIEWS = new Map<string, ToolView>([
  ["read_files", { icon: FileText, verb: "Read", subject: ["paths"] }],
  ["find_files", { icon: FolderSearch, verb: "Find", subject: ["pattern", "glob", "dir"] }],
  ["edit_file", { icon: FilePen, verb: "Edit", subject: ["path"] }],
  ["file_history", { icon: History, verb: "File history", subject: ["path"] }],
  ["run_command", { icon: Terminal, verb: "Run", subject: ["argv"] }],
  ["fetch_page", { icon: Globe, verb: "Fetch", subject: ["url"] }],
  ["search_web", { icon: Search, verb: "Search", subject: ["query"] }],
  ["find_tools", { icon: Wrench, verb: "Find tools", subject: ["query"] }],
  ["subagents", { icon: Bot, verb: "Subagent", subject: ["task"], isAgent: true }],
  ["background_subagents", { icon: Bot, verb: "Subagent in the background", subject: ["task"], isJob: true }],
  ["background_command", { icon: Terminal, verb: "Run in the background", subject: ["argv"], isJob: true }],
  ["background_jobs", { icon: Activity, verb: "Background jobs", subject: ["action"] }],
  ["schedules", { icon: CalendarClock, verb: "Schedule", subject: ["title", "task", "reminder", "action"] }],
  ["transcribe_audio", { icon: AudioLines, verb: "Transcribe", subject: ["path"] }],
  ["generate_image", { icon: Image, verb: "Make an image", subject: ["prompt"] }],
  ["generate_audio", { icon: AudioLines, verb: "Make audio", subject: ["text"] }],
  ["store_secret", { icon: KeyRound, verb: "Store the secret", subject: ["name"] }],
  ["run_skill", { icon: BookOpen, verb: "Use the skill", subject: ["name"] }],
  ["find_note", { icon: StickyNote, verb: "Find notes", subject: ["query"] }],
  ["edit_note", { icon: StickyNote, verb: "Edit a note", subject: ["text"] }],
  ["write_todo", { icon: ListChecks, verb: "Update the checklist" }],
  ["ask_user", { icon: MessageCircleQuestion, verb: "Ask you" }],
]);

export const viewOf = (tool: string): ToolView => VIEWS.get(tool) ?? { icon: Wrench, verb: tool };

function asArgs(value: unknown): Args | undefined {
  try {
    const parsed = typeof value === "string" ? JSON.parse(value) : value;
    return parsed && typeof parsed === "object" ? parsed : undefined;
  } catch {
    return undefined;
  }
}

export function describe(call: Call) {
  const outer = asArgs(call.arguments);
  const target = call.tool === "run_tool" && typeof outer?.name === "string" ? outer.name : undefined;
  const args = target ? asArgs(outer?.args) : outer;
  const tool = target ?? call.tool;
  const view = viewOf(tool);
  const subject = view.subject?.map((name) => args?.[name]).find(Boolean) ?? "";
  const word = (part: unknown) =>
    typeof part === "string" && /^\S+$/.test(part) ? part : JSON.stringify(part);
  const words = Array.isArray(subject) ? subject.map(word).join(" ") : subject;
  return { ...view, args, subject: typeof words === "string" ? words.slice(0, 300) : "" };
}
