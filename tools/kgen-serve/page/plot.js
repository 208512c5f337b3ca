// What the charts share: scales, axes and marks.

import { isUnfinished } from "./api.js";
import { html, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [360, 200];
export const AREA = { left: 50, right: WIDTH - 16, top: 10, bottom: HEIGHT - 32 };

/** From 0 or `least` to at least `most`, with round ticks. */
export function linear(least, most, smallestStep = 0) {
  const rough = Math.max((most - least) / 5, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
  return { ticks, locate: (value) => (value / step - first) / (last - first) };
}

/** Whole powers of ten around the values. */
export function logarithmic(values) {
  const first = Math.floor(Math.log10(Math.min(...values)));
  const last = Math.floor(Math.log10(Math.max(...values))) + 1;
  const ticks = Array.from({ length: last - first + 1 }, (_, place) => 10 ** (first + place));
  return { ticks, locate: (value) => (Math.log10(value) - first) / (last - first) };
}

const centre = (x, y, text) => svg("text", { x, y, "text-anchor": "middle" }, text);

/** An axis is a scale with a `label` function. `drawMarks` gets the two functions from values to places. */
export function plot(title, across, up, drawMarks) {
  const { left, right, top, bottom } = AREA;
  const x = (value) => left + across.locate(value) * (right - left);
  const y = (value) => bottom - up.locate(value) * (bottom - top);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    up.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 3.5, "text-anchor": "end" }, up.label(tick)),
    ]),
    across.ticks.map((tick) => centre(x(tick), bottom + 14, across.label(tick))),
    centre((left + right) / 2, HEIGHT - 3, title),
    drawMarks(x, y),
  );
}

export const dot = (cx, cy, isBest, tooltip) =>
  svg("circle", { cx, cy, r: isBest ? 5 : 3, class: isBest ? "best" : "" }, svg("title", {}, tooltip));

/** For a value above the chart. */
export const arrow = (x, tooltip) =>
  svg("path", { class: "arrow", d: `M${x} ${AREA.top - 6} l4 6 h-8 z` }, svg("title", {}, tooltip));

/** In place of a chart. */
export const empty = (text) => html("p", { class: "empty" }, text);

/** For a run with no times, which may be none at all. `promise` says what is to come. */
export function explainAbsence(run, promise) {
  if (run?.request.device === "emulator") return empty("The emulator has no times.");
  return empty(!run || isUnfinished(run) ? promise : "Nothing was timed.");
}
