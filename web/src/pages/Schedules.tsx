// Every schedule, or one of them with its history.

import { Bell, CalendarClock } from "lucide-preact";
import { url } from "../api/client";
import { usePages, useRefresh } from "../api/resource";
import type { Paged, Schedule } from "../api/types";
import { go, route } from "../app/route";
import { schedulesChanged } from "../app/store";
import { AddButton, Menu } from "../ui/buttons";
import { openDialog } from "../ui/Dialog";
import { Page } from "../ui/Page";
import { Time } from "../ui/session";
import { Empty, Loaded, More } from "../ui/states";
import { StateBadge, scheduleMenu } from "../work/actions";
import { ScheduleForm } from "../work/ScheduleForm";
import { SchedulePage } from "../work/SchedulePage";
import { quietFor } from "../work/timing";

export function Schedules() {
  const { id } = route.value;
  return id ? <SchedulePage key={id} id={id} /> : <All />;
}

const hrefOf = ({ id }: Schedule) => url`#/schedules/${id}`;

function create() {
  function saved(schedule: Schedule) {
    void schedulesChanged();
    go(hrefOf(schedule));
  }
  openDialog(<ScheduleForm saved={saved} />);
}

function All() {
  const list = usePages<Paged & { schedules: Schedule[] }>("/v1/schedules?limit=100");
  const schedules = list.data?.flatMap((page) => page.schedules) ?? [];
  // Loading again drops the later pages, and the reader's place with them.
  useRefresh({ ...list, data: list.data?.[0] }, list.data?.length === 1 ? quietFor(schedules) : undefined);
  return (
    <Page
      title="Schedules"
      about="What Errand does by itself, once or again and again."
      actions={<AddButton label="New schedule" onClick={create} />}
    >
      <Loaded from={list}>
        {() =>
          schedules.length ? (
            <>
              <ul class="card list" aria-label="Schedules">
                {schedules.map((schedule) => (
                  <Item key={schedule.id} schedule={schedule} changed={list.reload} />
                ))}
              </ul>
              <More load={list.more} />
            </>
          ) : (
            <Empty icon={CalendarClock} title="No schedules yet">
              <p>
                Add one here, or say it in a chat: “Every weekday at 8, check this page and tell me what
                changed.”
              </p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Item({ schedule, changed }: { schedule: Schedule; changed(): void }) {
  const { title, kind, when, next } = schedule;
  return (
    <li class="linked">
      <span class="tile">{kind === "reminder" ? <Bell /> : <CalendarClock />}</span>
      <a class="grow" href={hrefOf(schedule)}>
        <bdi class="name truncate">{title}</bdi>
        <span class="hint">
          {when}
          {next[0] && (
            <>
              {" · next "}
              <Time at={next[0]} />
            </>
          )}
        </span>
      </a>
      <StateBadge {...schedule} />
      <Menu label={`Actions for ${title}`} items={scheduleMenu(schedule, changed)} />
    </li>
  );
}
