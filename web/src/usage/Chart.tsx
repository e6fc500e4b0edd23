// A chart by day, whose legend gives the figures of the day that is pointed at.

import { useEffect, useRef, useState } from "preact/hooks";
import { theme } from "../app/theme";
import { Problem } from "../ui/states";

export interface ChartProps {
  title: string;
  kind: "bars" | "lines";
  days: string[];
  /** `colour` names a CSS variable. */
  series: { name: string; colour: string; values: (number | null)[] }[];
  format(value: number): string;
  cap?: number;
}

export function Chart({ chart }: { chart: ChartProps }) {
  const box = useRef<HTMLDivElement>(null);
  const [day, setDay] = useState<number>();
  const [problem, setProblem] = useState<string>();
  useEffect(() => {
    const drawn = import("./plot").then(
      ({ plot }) => box.current && plot(box.current, chart, setDay),
      () => setProblem("The chart could not be loaded. Reload the page."),
    );
    return () => void drawn.then((erase) => erase?.());
  }, [chart, theme.value]);
  const { title, days, series, format, cap } = chart;
  const caption = day === undefined ? cap !== undefined && `Daily cap ${format(cap)}` : days[day];
  return (
    <figure class="card chart">
      <figcaption>
        <span class="name">{title}</span>
        <span class="hint">{caption}</span>
      </figcaption>
      <Problem text={problem} />
      <div
        ref={box}
        class="plot"
        role="img"
        aria-label={`${title} by day. The tables below hold the figures.`}
      />
      <ul class="legend">
        {series.map(({ name, colour, values }) => {
          const value = day === undefined ? undefined : values[day];
          return (
            <li key={colour}>
              <Swatch colour={colour} />
              {name} {value != null && <strong>{format(value)}</strong>}
            </li>
          );
        })}
      </ul>
    </figure>
  );
}

export const Swatch = ({ colour }: { colour: string }) => (
  <span class="dot" style={{ background: `var(--${colour})` }} />
);
