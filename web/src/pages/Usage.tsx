// Spend, tokens and cache hits by day and model, against the budget.

import { ChartColumn, ChevronRight } from "lucide-preact";
import type { ComponentChild } from "preact";
import { useMemo, useState } from "preact/hooks";
import { useResource } from "../api/resource";
import type { Allowance, Tally, UsageReport } from "../api/types";
import { Scrollable } from "../text/Code";
import { compact, counted, dollars, modelId, percent } from "../text/format";
import { Segments } from "../ui/fields";
import { Page, Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { Chart, type ChartProps, Swatch } from "../usage/Chart";

const SPANS = { 7: "7 days", 30: "30 days", 90: "90 days" };
/** Models past these share one colour. */
const COLOURED = 5;

const tokens = (tally: Tally) => tally.input_tokens + tally.output_tokens;
const colourOf = (rank: number) => `series-${Math.min(rank, COLOURED)}`;
const dayName = (date: string | number) =>
  new Date(date).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

function cost({ cost_usd, unpriced_tokens }: Tally) {
  return cost_usd === null ? "Unknown" : dollars(cost_usd) + (unpriced_tokens ? "+" : "");
}

export function Usage() {
  const [span, setSpan] = useState("30");
  const spans = <Segments label="Period" options={SPANS} value={span} onChange={setSpan} />;
  return (
    <Page title="Usage" about="Every model call, from every front end." actions={spans}>
      <Report key={span} span={Number(span)} />
    </Page>
  );
}

function Report({ span }: { span: number }) {
  const report = useResource<UsageReport>(`/v1/usage?days=${span}`);
  const charts = useMemo(() => report.data && chartsOf(report.data, span), [report.data, span]);
  return (
    <Loaded from={report}>
      {({ today, guests_today, total, models, days, timezone }) => (
        <>
          <div class="stats">
            <Today label="Spent today" of={today} />
            <Stat
              label="Tokens today"
              figure={compact(tokens(today))}
              note={`of ${compact(today.cap_tokens)}`}
              share={tokens(today) / today.cap_tokens}
            />
            <Stat label={`Spent in ${span} days`} figure={cost(total)} note={counted(total.calls, "call")} />
            <Stat
              label="Cache hits"
              figure={percent(total.cache_hit_tokens, total.input_tokens)}
              note={`of ${compact(total.input_tokens)} input tokens`}
            />
            {guests_today.calls > 0 && <Today label="Guests today" of={guests_today} />}
          </div>
          {total.calls === 0 ? (
            <Empty icon={ChartColumn} title="No model calls in this period">
              <p>Errand calls no model while it is idle.</p>
            </Empty>
          ) : (
            <>
              <div class="charts">
                {charts?.map((chart) => (
                  <Chart key={chart.title} chart={chart} />
                ))}
              </div>
              <Section title="By model">
                <Table
                  heading="Model"
                  rows={models.map((tally, rank) => [
                    <>
                      <Swatch colour={colourOf(rank)} /> {tally.model}
                    </>,
                    tally,
                  ])}
                />
              </Section>
              <details class="section">
                <summary class="fold">
                  By day <ChevronRight class="caret" />
                </summary>
                <Table heading="Day" rows={days.map((tally) => [dayName(tally.date), tally])} />
              </details>
            </>
          )}
          <p class="hint">
            Days end at midnight, {timezone}. The caps are set under <code>[budget]</code> in config.toml.
            {total.unpriced_tokens > 0 &&
              ` ${compact(total.unpriced_tokens)} tokens have no known price, and are in no sum of dollars.`}
          </p>
        </>
      )}
    </Loaded>
  );
}

function Today({ label, of }: { label: string; of: Allowance }) {
  return (
    <Stat
      label={label}
      figure={cost(of)}
      note={`of ${dollars(of.cap_usd)}`}
      share={(of.cost_usd ?? 0) / of.cap_usd}
    />
  );
}

function Stat({
  label,
  figure,
  note,
  share,
}: {
  label: string;
  figure: string;
  note: string;
  share?: number;
}) {
  const filled = Math.min(1, share || 0);
  return (
    <div class="card stat">
      <span class="hint">{label}</span>
      <strong>{figure}</strong>
      <span class="hint">{note}</span>
      {share !== undefined && (
        <progress
          class={filled >= 0.8 ? "warn" : "good"}
          value={filled}
          aria-label={`${label}, against the cap`}
        />
      )}
    </div>
  );
}

function Table({ heading, rows }: { heading: string; rows: [ComponentChild, Tally][] }) {
  return (
    <Scrollable class="card figures">
      <table>
        <thead>
          <tr>
            {[heading, "Calls", "Input", "Output", "Cached", "Cost"].map((name) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, tally], index) => (
            <tr key={index}>
              <th scope="row">{name}</th>
              <td>{tally.calls.toLocaleString("en")}</td>
              <td>{compact(tally.input_tokens)}</td>
              <td>{compact(tally.output_tokens)}</td>
              <td>{percent(tally.cache_hit_tokens, tally.input_tokens)}</td>
              <td>{cost(tally)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Scrollable>
  );
}

function chartsOf(report: UsageReport, span: number): ChartProps[] {
  const times = Array.from({ length: span }, (_, day) => Date.parse(report.since) + day * 86_400_000);
  const used = new Map(report.days.map((day) => [Date.parse(day.date), day.models]));
  const names = report.models.map(({ model }) => model);
  const groups = [...names.slice(0, COLOURED).map((name) => [name]), names.slice(COLOURED)].filter(
    (group) => group.length,
  );

  type Sum = (part: (tally: Tally) => number) => number;
  const series = (value: (sum: Sum) => number | null) =>
    groups.map((group, rank) => ({
      name: group.length > 1 ? "Others" : modelId(group[0] ?? ""),
      colour: colourOf(rank),
      values: times.map((time) => {
        const tallies = used.get(time)?.filter(({ model }) => group.includes(model)) ?? [];
        return value((part) => tallies.reduce((sum, tally) => sum + part(tally), 0));
      }),
    }));
  const hitRate = (sum: Sum) => {
    const input = sum((tally) => tally.input_tokens);
    return input ? sum((tally) => tally.cache_hit_tokens) / input : null;
  };
  const days = times.map(dayName);
  const { cap_usd, cap_tokens } = report.today;
  return [
    {
      title: "Spend",
      kind: "bars",
      days,
      series: series((sum) => sum((tally) => tally.cost_usd ?? 0)),
      format: dollars,
      cap: cap_usd,
    },
    {
      title: "Tokens",
      kind: "bars",
      days,
      series: series((sum) => sum(tokens)),
      format: compact,
      cap: cap_tokens,
    },
    {
      title: "Cache-hit rate",
      kind: "lines",
      days,
      series: series(hitRate),
      format: (rate) => percent(rate, 1),
    },
  ];
}
