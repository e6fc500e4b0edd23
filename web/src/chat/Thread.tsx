// The scrolling transcript. Only a stretch of a long session is on the page, and it grows towards the reader.

import { ArrowDown, Info } from "lucide-preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAction } from "../api/resource";
import { pending } from "../app/connection";
import { QuestionCard } from "../questions/QuestionCard";
import { Ticked } from "../text/Code";
import { IconButton } from "../ui/buttons";
import { Problem } from "../ui/states";
import { toastError } from "../ui/toast";
import type { Conversation } from "./conversation";
import { Reply, ScheduleResult, TurnEnd, UserMessage } from "./rows";
import { ToolCard } from "./ToolCard";
import type { Row } from "./transcript";

/** How many rows are added at a time, and how near to an end the reader comes first. */
const STEP = 40;
const NEAR_PX = 600;
const AT_END_PX = 40;

/** The first and last `seq` that are shown. */
type Stretch = { from: number; to: number };

const indexAt = (rows: Row[], seq: number) => rows.findLastIndex((row) => row.seq < seq) + 1;
const latest = (rows: Row[]): Stretch => ({ from: rows.at(-STEP)?.seq ?? rows[0]?.seq ?? 0, to: Infinity });

/** `found` is the `seq` of a message to open at. */
export function Thread({ conversation, found }: { conversation: Conversation; found?: number }) {
  const rowsNow = () => conversation.transcript.peek().rows;
  const { rows } = conversation.transcript.value;
  const [stretch, setStretch] = useState(() => latest(rows));
  const shown = useMemo(
    () => rows.filter((row) => row.seq >= stretch.from && row.seq <= stretch.to),
    [rows, stretch],
  );
  const hasEarlier = shown[0] !== rows[0] || conversation.earlier.value !== null;
  const hasLater = stretch.to !== Infinity;

  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(!found);
  const lastTop = useRef(0);
  const [away, setAway] = useState(false);
  /** Run once the next stretch is on the page, before it is painted. */
  const settle = useRef<(() => void) | undefined>(undefined);
  const earlier = useAction();

  function follow() {
    const box = scroller.current;
    if (!box || !following.current) return;
    box.scrollTop = box.scrollHeight;
    lastTop.current = box.scrollTop;
  }

  async function showEarlier() {
    await conversation.loadWhile(() => indexAt(rowsNow(), stretch.from) < STEP);
    const box = scroller.current;
    // The second row, since the first may be a result that is about to move to its call.
    const anchor = box?.querySelectorAll(".row")[1];
    const top = anchor?.getBoundingClientRect().top ?? 0;
    settle.current = () => anchor?.isConnected && box?.scrollBy(0, anchor.getBoundingClientRect().top - top);
    const from = rowsNow()[Math.max(0, indexAt(rowsNow(), stretch.from) - STEP)]?.seq ?? 0;
    setStretch((now) => (now.from === stretch.from ? { ...now, from } : now));
  }

  function showLatest() {
    following.current = true;
    setAway(false);
    setStretch(latest(rowsNow()));
  }

  function onScroll() {
    const box = scroller.current;
    if (!box) return;
    const below = box.scrollHeight - box.scrollTop - box.clientHeight;
    const movedUp = box.scrollTop < lastTop.current;
    if (movedUp && below > 2) following.current = false;
    else if (below < AT_END_PX && !hasLater) following.current = true;
    lastTop.current = box.scrollTop;
    setAway(!following.current);
    if (box.scrollTop < NEAR_PX && hasEarlier && !earlier.error) void earlier.run(showEarlier);
    if (below < NEAR_PX && hasLater) {
      setStretch({ ...stretch, to: rows[indexAt(rows, stretch.to) + STEP]?.seq ?? Infinity });
    }
  }

  useLayoutEffect(() => {
    settle.current?.();
    settle.current = undefined;
    follow();
  }, [stretch]);

  useLayoutEffect(() => {
    const sizes = new ResizeObserver(follow);
    for (const element of [scroller.current, scroller.current?.firstElementChild])
      if (element) sizes.observe(element);
    const before = conversation.sent.peek();
    const unwatch = conversation.sent.subscribe((sent) => sent > before && showLatest());
    return () => {
      sizes.disconnect();
      unwatch();
    };
  }, []);

  useEffect(() => {
    if (!found) return;
    const show = () => {
      const at = indexAt(rowsNow(), found);
      following.current = false;
      settle.current = () => scroller.current?.querySelector(".found")?.scrollIntoView({ block: "center" });
      setStretch({
        from: rowsNow()[Math.max(0, at - STEP)]?.seq ?? 0,
        to: rowsNow()[at + STEP]?.seq ?? Infinity,
      });
    };
    conversation.loadWhile(() => indexAt(rowsNow(), found) === 0).then(show, toastError);
  }, [found]);

  // What the reader opens must stay where it is, and not be pushed up by following the end.
  function onOpen({ target }: Event) {
    const opens = target instanceof Element && target.closest("[aria-expanded=false]");
    if (opens && !conversation.transcript.peek().running) following.current = false;
  }

  return (
    <div class="thread">
      <div class="scroller" ref={scroller} onScroll={onScroll} onClickCapture={onOpen}>
        <section class="column" aria-label="Conversation">
          <Problem text={earlier.error} />
          {hasEarlier && (
            <button
              type="button"
              class="button small more"
              aria-busy={earlier.busy}
              onClick={() => earlier.run(showEarlier)}
            >
              Earlier messages
            </button>
          )}
          <Rows conversation={conversation} rows={shown} found={found} toEnd={!hasLater} />
          {!hasLater && <SubagentQuestions session={conversation.id} />}
        </section>
      </div>
      {away && (
        <IconButton icon={ArrowDown} label="Go to the latest" class="round latest" onClick={showLatest} />
      )}
    </div>
  );
}

/** These are not in the session's own history, and may outlast its run. */
function SubagentQuestions({ session }: { session: string }) {
  const questions = pending.value?.filter((question) => question.subagent && question.session_id === session);
  return questions?.map((question) => (
    <div key={question.id} class="row">
      <QuestionCard question={question} source={<span class="source">From a subagent</span>} />
    </div>
  ));
}

function Rows(props: { conversation: Conversation; rows: Row[]; found?: number; toEnd: boolean }) {
  const { conversation, rows, found, toEnd } = props;
  const { running, asking, queued, nextReplyKey } = conversation.transcript.value;
  const edits = conversation.edits.value;
  // The same nodes are given again for each piece of a reply, so that Preact skips them.
  const stored = useMemo(() => {
    function draw(row: Row) {
      switch (row.kind) {
        case "user":
          return (
            <UserMessage
              message={row.message}
              path={conversation.path}
              note={row.steered ? "Sent during the run" : undefined}
            />
          );
        case "reply":
          return <Reply text={row.message.text} reasoning={row.message.reasoning} />;
        case "call":
          return <ToolCard {...row} conversation={conversation} />;
        case "result":
          return <ScheduleResult {...row.message} />;
        case "notice":
          return (
            <p class="notice">
              <Info />
              <span>
                <Ticked text={row.text} />
              </span>
            </p>
          );
        case "end": {
          const isLast = toEnd && !running && row === rows.at(-1);
          return (
            <TurnEnd
              {...row}
              isLast={isLast}
              edited={edits[row.outcome.run_id]}
              conversation={conversation}
            />
          );
        }
      }
    }
    return rows.map((row) => {
      const isFound = found !== undefined && "message" in row && row.message.seq === found;
      const kind = row.kind === "call" && row.question ? "question" : row.kind;
      return (
        <div key={row.key} class={`row row-${kind}${isFound ? " found" : ""}`}>
          {draw(row)}
        </div>
      );
    });
  }, [rows, found, toEnd, running, edits, conversation]);
  if (!toEnd || !running) return <>{stored}</>;

  const reply = conversation.reply.value;
  const isCalling = rows.some((row) => row.kind === "call" && !row.result);
  const live = (
    <div key={nextReplyKey} class="row row-reply">
      {reply.text || reply.reasoning ? <Reply {...reply} growing /> : <p class="fold pulse">Working…</p>}
    </div>
  );
  const waiting = queued.map((message) => (
    <div key={String(message.seq)} class="row row-user queued">
      <UserMessage
        message={message}
        path={conversation.path}
        note="Errand reads this after its current step"
      />
    </div>
  ));
  return <>{[...stored, ...(asking || isCalling ? [] : [live]), ...waiting]}</>;
}
