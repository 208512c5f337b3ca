// The tuning curve: each trial's time, and the fastest so far.

import { html, svg } from "./dom.js";
import { getTrials, isSourceRun } from "./figures.js";
import { duration, factor } from "./format.js";
import { AREA, arrow, dot, empty, explainAbsence, linear, plot } from "./plot.js";

/** Slower trials are arrows at the chart's upper edge, so that they do not flatten the rest. */
const SLOWEST_SHOWN = 1.5;

/** A trial's own time may be luck, so the tuner times its winners again. */
function judge({ heuristic_seconds: before, seconds: after }) {
  if (after < before) return `Timed again, the winner gained ${factor(before / after)}.`;
  return "None beat it when timed again.";
}

export function drawCurve(run) {
  const trials = run ? getTrials(run) : [];
  if (run?.request.rounds === 0 && run.request.device !== "emulator") return empty("No tuning was asked for.");
  if (trials.length === 0) return explainAbsence(run, "Each schedule's time, as it is tried.");
  const times = trials.map(({ seconds }) => seconds);
  const fastest = Math.min(...times);
  const ceiling = Math.max(...times.filter((time) => time < SLOWEST_SHOWN * times[0]));
  const across = { ...linear(0, Math.max(trials.length - 1, 5), 1), label: String };
  const up = { ...linear(0.97 * fastest, 1.03 * ceiling), label: duration };

  const chart = plot("trial", across, up, (x, y) => {
    const stairs = times.map((_, place) => `H${x(place)} V${y(Math.min(...times.slice(0, place + 1)))}`);
    return [
      svg("line", { class: "dashed", x1: AREA.left, x2: AREA.right, y1: y(times[0]), y2: y(times[0]) }),
      svg("path", { class: "line", d: `M${x(0)} ${y(times[0])} ${stairs.join(" ")}` }),
      trials.map(({ description, seconds }, place) => {
        const tooltip = `${description}: ${duration(seconds)}`;
        if (y(seconds) < AREA.top) return arrow(x(place), tooltip);
        return dot(x(place), y(seconds), seconds === fastest, tooltip);
      }),
    ];
  });
  const start = isSourceRun(run) ? "your launch" : "the heuristic's schedule";
  return [chart, html("p", {}, `The line is the fastest so far, from ${start}. `, run.tuning && judge(run.tuning))];
}
