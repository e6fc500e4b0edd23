// Every session, from every front end, and the search through them.

import { MessagesSquare, SearchX } from "lucide-preact";
import { useState } from "preact/hooks";
import { url } from "../api/client";
import { usePages } from "../api/resource";
import type { Hit, Paged, Session } from "../api/types";
import { chatHref } from "../app/route";
import { compact, dollars, titleOf } from "../text/format";
import { Menu } from "../ui/buttons";
import { Page, Section } from "../ui/Page";
import { SearchField, searched } from "../ui/search";
import { Activity, frontEnd, sessionMenu, Time } from "../ui/session";
import { Empty, Loaded, More } from "../ui/states";

export function Sessions() {
  const query = searched();
  return (
    <Page title="Sessions" about="Every conversation, wherever it began. Open one to carry it on here.">
      <SearchField label="Search sessions" placeholder="Search titles and messages" takesFocus />
      {query.trim() ? <Results query={query} /> : <All />}
    </Page>
  );
}

function All() {
  const list = usePages<Paged & { sessions: Session[] }>("/v1/sessions?limit=50");
  return (
    <Loaded from={list}>
      {(pages) =>
        pages[0]?.sessions.length ? (
          <>
            <SessionList sessions={pages.flatMap((page) => page.sessions)} />
            <More load={list.more} />
          </>
        ) : (
          <Empty icon={MessagesSquare} title="No sessions yet">
            <p>Chats from here, the terminal, Telegram, Discord and the API all appear in this list.</p>
            <a class="button primary" href="#/chat">
              Start a chat
            </a>
          </Empty>
        )
      }
    </Loaded>
  );
}

function Results({ query }: { query: string }) {
  const results = usePages<Paged & { sessions: Session[]; hits: Hit[] }>(url`/v1/search?q=${query}`);
  return (
    <Loaded from={results}>
      {(pages) => {
        const [sessions, hits] = [pages.flatMap((page) => page.sessions), pages.flatMap((page) => page.hits)];
        return (
          <>
            {sessions.length > 0 && (
              <Section title="Titles">
                <SessionList sessions={sessions} />
              </Section>
            )}
            {hits.length > 0 && (
              <Section title="Messages">
                <ul class="card list">
                  {hits.map((hit) => (
                    <HitItem key={`${hit.session_id}/${hit.seq}`} hit={hit} />
                  ))}
                </ul>
              </Section>
            )}
            {sessions.length + hits.length === 0 && (
              <Empty icon={SearchX} title="Nothing found">
                <p role="status">No title or message holds all of these words.</p>
              </Empty>
            )}
            <More load={results.more} />
          </>
        );
      }}
    </Loaded>
  );
}

function SessionList({ sessions }: { sessions: Session[] }) {
  // Changes are laid over the pages, since loading them again would lose the reader's place.
  const [changed, setChanged] = useState(new Map<string, Session | undefined>());
  const current = sessions.flatMap((session) =>
    changed.has(session.id) ? (changed.get(session.id) ?? []) : session,
  );
  return (
    <ul class="card list" aria-label="Sessions">
      {current.map((session) => {
        const source = frontEnd(session.front_end);
        const menu = sessionMenu(session, (now) =>
          setChanged((before) => new Map(before).set(session.id, now)),
        );
        return (
          <li key={session.id} class="linked">
            <span class="tile">
              <source.icon />
            </span>
            <a class="grow" href={chatHref(session.id)}>
              <bdi class="name truncate">{titleOf(session)}</bdi>
              <span class="hint">
                {source.name} · <Time at={session.updated_at} />
              </span>
            </a>
            <Activity session={session} />
            {session.tokens > 0 && (
              <span class="hint total">
                {session.cost_usd === null ? `${compact(session.tokens)} tokens` : dollars(session.cost_usd)}
              </span>
            )}
            <Menu label={`Actions for ${titleOf(session)}`} items={menu} />
          </li>
        );
      })}
    </ul>
  );
}

function HitItem({ hit }: { hit: Hit }) {
  return (
    <li class="linked">
      <a class="grow" href={chatHref(hit.session_id, hit.seq)}>
        <span class="snippet" dir="auto">
          {hit.snippet.map(({ text, matched }, index) => (matched ? <mark key={index}>{text}</mark> : text))}
        </span>
        <span class="hint truncate">
          {hit.role === "user" ? "You" : "Errand"} · <Time at={hit.at} /> · <bdi>{titleOf(hit)}</bdi>
        </span>
      </a>
    </li>
  );
}
