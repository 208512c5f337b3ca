// The tuning curve and the roofline.

import { isUnfinished } from "./api.js";
import { html, svg } from "./dom.js";
import { getBaselines, getTimed, getTrials, isSourceRun } from "./figures.js";
import { count, duration, percent, quantity } from "./format.js";
import { AREA, dot, linear, logarithmic, plot } from "./plot.js";

/** Slower trials sit on the chart's upper edge, so that they do not flatten the rest. */
const SLOWEST_SHOWN = 2.5;

const empty = (text) => html("p", { class: "empty" }, text);

function explainAbsence(run, usual) {
  if (run?.request.device === "emulator") return "The emulator has no times.";
  return !run || isUnfinished(run) ? usual : "Nothing was timed.";
}

export function drawCurve(run) {
  const trials = run ? getTrials(run) : [];
  if (run?.request.rounds === 0 && run.request.device !== "emulator") return empty("No tuning was asked for.");
  if (trials.length === 0) return empty(explainAbsence(run, "Each schedule's time, as it is tried."));
  const times = trials.map(({ seconds }) => seconds);
  const fastest = Math.min(...times);
  const ceiling = Math.min(Math.max(...times), SLOWEST_SHOWN * times[0]);
  const across = { ...linear(0, Math.max(trials.length - 1, 5), 1), label: String };
  const up = { ...linear(0.9 * fastest, 1.05 * ceiling), label: duration };

  const chart = plot("trial", across, up, (x, y) => {
    const stairs = times.map((_, place) => `H${x(place)} V${y(Math.min(...times.slice(0, place + 1)))}`);
    return [
      svg("line", { class: "dashed", x1: AREA.left, x2: AREA.right, y1: y(times[0]), y2: y(times[0]) }),
      svg("path", { class: "line", d: `M${x(0)} ${y(times[0])} ${stairs.join(" ")}` }),
      trials.map(({ description, seconds }, place) =>
        dot(x(place), Math.max(y(seconds), AREA.top), seconds === fastest, `${description}: ${duration(seconds)}`),
      ),
    ];
  });
  const wins = run.tuning?.steps.length;
  const verdict = wins === undefined ? "" : wins ? `${count(wins, "step")} won when timed again.` : "None won beyond the noise.";
  return [chart, html("p", {}, `The line is the fastest so far, from ${isSourceRun(run) ? "your launch" : "the heuristic's schedule"}. ${verdict}`)];
}

function getRoofs(run, { peak_flops_per_second: flops, peak_bytes_per_second: bytes }) {
  if (flops && bytes) return { flops, bytes, source: "The roofs are the card's nominal limits." };
  if (!run.roofs) return null;
  const source = "The roofs are what a float32 copy and product reach here; small tensors can beat them.";
  return { flops: run.roofs.flops_per_second, bytes: bytes ?? run.roofs.bytes_per_second, source };
}

export function drawRoofline(run) {
  if (run && isSourceRun(run)) return empty("Without a definition, the kernel's work is unknown.");
  const report = run && getTimed(run);
  if (!report?.time) return empty(explainAbsence(run, "The kernel's rate, against the device's limits."));
  const roofs = getRoofs(run, report.time);
  if (!roofs) return empty(isUnfinished(run) ? "The device's roofs are measured last." : "The device's roofs were not measured.");
  if (!(report.flops > 0 && report.bytes > 0)) {
    const rate = report.time.bytes_per_second;
    return empty(`It only moves data: ${quantity(rate, "B/s")}, or ${percent(rate / roofs.bytes)} of the memory roof.`);
  }

  const [intensity, rate] = [report.flops / report.bytes, report.time.flops_per_second];
  const rivals = getBaselines(run).filter(({ seconds }) => seconds).map(({ name, speedup }) => ({ name, rate: rate / speedup }));
  const ridge = roofs.flops / roofs.bytes;
  const limit = (at) => Math.min(roofs.flops, at * roofs.bytes);
  const across = { ...logarithmic([intensity / 2, intensity * 2, ridge / 4, ridge * 2]), label: (tick) => String(Number(tick.toPrecision(1))) };
  const [first, last] = [across.ticks[0], across.ticks.at(-1)];
  const rates = [rate, limit(first), 1.5 * roofs.flops, ...rivals.map((rival) => rival.rate)];
  const up = { ...logarithmic(rates), label: (tick) => quantity(tick, "") };

  const chart = plot("FLOP/s, over FLOPs a byte", across, up, (x, y) => {
    const roof = [first, ridge, last].map((at) => `${x(at)},${y(limit(at))}`).join(" ");
    const isLeft = across.locate(intensity) > 0.6;
    const name = (text, height, style) =>
      svg("text", { class: style, x: x(intensity) + (isLeft ? -9 : 9), y: height + 9, "text-anchor": isLeft ? "end" : "start" }, text);
    return [
      svg("polygon", { class: "under", points: `${roof} ${AREA.right},${AREA.bottom} ${AREA.left},${AREA.bottom}` }),
      svg("polyline", { class: "roof", points: roof }),
      svg("text", { x: AREA.right, y: y(roofs.flops) - 4, "text-anchor": "end" }, quantity(roofs.flops, "FLOP/s")),
      rivals.map((rival) => [
        dot(x(intensity), y(rival.rate), false, `${rival.name}: ${quantity(rival.rate, "FLOP/s")}`),
        Math.abs(y(rival.rate) - y(rate)) > 11 && name(rival.name, y(rival.rate), ""),
      ]),
      dot(x(intensity), y(rate), true, quantity(rate, "FLOP/s")),
      name("KGen", y(rate), "best"),
    ];
  });
  const bound = intensity < ridge ? `the memory roof, ${quantity(roofs.bytes, "B/s")}` : "the arithmetic roof";
  return [chart, html("p", {}, `${percent(rate / limit(intensity))} of ${bound}. ${roofs.source}`)];
}
