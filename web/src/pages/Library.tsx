// What outlasts a session, a tab for each kind.

import { route } from "../app/route";
import { Notes } from "../library/Notes";
import { Persona } from "../library/Persona";
import { Secrets } from "../library/Secrets";
import { Servers } from "../library/Servers";
import { Skills } from "../library/Skills";
import { Tools } from "../library/Tools";
import { Page } from "../ui/Page";

const TABS = [
  { id: "tools", label: "Tools", View: Tools },
  { id: "mcp", label: "MCP", View: Servers },
  { id: "skills", label: "Skills", View: Skills },
  { id: "notes", label: "Notes", View: Notes },
  { id: "persona", label: "Persona", View: Persona },
  { id: "secrets", label: "Secrets", View: Secrets },
] as const;

export function Library() {
  const open = TABS.find((tab) => tab.id === route.value.id) ?? TABS[0];
  return (
    <Page title="Library" about="What Errand can do, and what it keeps from one session to the next.">
      <nav class="tabs" aria-label="Library">
        {TABS.map((tab) => (
          <a key={tab.id} href={`#/library/${tab.id}`} aria-current={tab === open ? "page" : undefined}>
            {tab.label}
          </a>
        ))}
      </nav>
      <open.View />
    </Page>
  );
}
