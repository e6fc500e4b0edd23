// Drawing a chart with uPlot. It is loaded when the first chart is shown.

import "uplot/dist/uPlot.min.css";
import uPlot from "uplot";
import type { ChartProps } from "./Chart";

const HEIGHT = 200;

/** Draws into `box`, and keeps to its width until the returned function is called. */
export function plot(box: HTMLElement, chart: ChartProps, pointed: (day?: number) => void): () => void {
  const { days, series, format, cap, kind } = chart;
  const style = getComputedStyle(box);
  // A canvas cannot resolve a variable, so the box lends its own colour.
  const colour = (name: string) => {
    box.style.color = `var(--${name})`;
    return style.color;
  };
  const [ink, grid, warn] = ["muted", "line", "warn"].map(colour);
  const font = `11px ${style.fontFamily}`;

  // Bars are stacked by drawing the running totals, the tallest first.
  const totals = (upTo: number) =>
    days.map((_, day) => series.slice(0, upTo + 1).reduce((sum, { values }) => sum + (values[day] ?? 0), 0));
  const drawn = series
    .map(({ values, colour: name }, index) => {
      const paint = colour(name);
      const look: uPlot.Series =
        kind === "bars"
          ? {
              fill: paint,
              width: 0,
              paths: uPlot.paths.bars?.({ size: [0.66, 36] }),
              points: { show: false },
            }
          : { stroke: paint, width: 1.5, spanGaps: true, points: { show: true, size: 4, fill: paint } };
      return { look, values: kind === "bars" ? totals(index) : values };
    })
    .reverse();
  const tallest = Math.max(...totals(series.length));
  // A cap far above the bars would flatten them.
  const showsCap = cap !== undefined && cap <= tallest * 2;
  const top = kind === "lines" ? 1 : Math.max(tallest, showsCap ? cap : 0) * 1.08 || 1;

  function drawCap(plot: uPlot) {
    if (!showsCap) return;
    const { ctx, bbox } = plot;
    const y = Math.round(plot.valToPos(cap, "y", true));
    ctx.save();
    ctx.strokeStyle = warn ?? "";
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([4 * devicePixelRatio]);
    ctx.beginPath();
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
    ctx.stroke();
    ctx.restore();
  }

  const axis = { stroke: ink, font, ticks: { show: false } };
  const drawing = new uPlot(
    {
      width: box.clientWidth,
      height: HEIGHT,
      padding: [10, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: { x: { time: false, range: [-0.5, days.length - 0.5] }, y: { range: [0, top] } },
      axes: [
        {
          ...axis,
          size: 28,
          space: 56,
          incrs: [1, 2, 7, 14, 28],
          grid: { show: false },
          values: (_, at) => at.map((day) => days[day] ?? ""),
        },
        { ...axis, size: 54, space: 40, grid: { stroke: grid, width: 1 }, values: (_, at) => at.map(format) },
      ],
      series: [{}, ...drawn.map(({ look }) => look)],
      hooks: { draw: [drawCap], setCursor: [({ cursor }) => pointed(cursor.idx ?? undefined)] },
    },
    [days.map((_, day) => day), ...drawn.map(({ values }) => values)],
    box,
  );
  const widths = new ResizeObserver(() => drawing.setSize({ width: box.clientWidth, height: HEIGHT }));
  widths.observe(box);
  return () => {
    widths.disconnect();
    drawing.destroy();
  };
}
