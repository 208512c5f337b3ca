// The roofline: the kernel's rate and its baselines', under what the device's memory and arithmetic allow.

import { isUnfinished } from "./api.js";
import { html, svg } from "./dom.js";
import { getBaselines, getTimed, isSourceRun } from "./figures.js";
import { percent, quantity } from "./format.js";
import { AREA, dot, empty, explainAbsence, logarithmic, plot } from "./plot.js";

const LINE_HEIGHT = 11;

function getRoofs(run, { peak_flops_per_second: flops, peak_bytes_per_second: bytes }) {
  if (flops && bytes) return { flops, bytes, source: "The roofs are the card's nominal limits." };
  if (!run.roofs) return null;
  const source = "The roofs are what a copy of this size and a float32 product reach here.";
  return { flops: run.roofs.flops_per_second, bytes: bytes ?? run.roofs.bytes_per_second, source };
}

const getLimit = (roofs, intensity) => Math.min(roofs.flops, intensity * roofs.bytes);

/** The first of the points is the kernel's. */
function drawChart(roofs, intensity, points) {
  const ridge = roofs.flops / roofs.bytes;
  const across = logarithmic([intensity / 2, intensity * 2, ridge / 4, ridge * 2]);
  across.label = (tick) => String(Number(tick.toPrecision(1)));
  const [first, last] = [across.ticks[0], across.ticks.at(-1)];
  const up = logarithmic([getLimit(roofs, first), 1.5 * roofs.flops, ...points.map(({ rate }) => rate)]);
  up.label = (tick) => quantity(tick, "");

  return plot("FLOPs per byte", across, up, (x, y) => {
    const roof = [first, ridge, last].map((at) => `${x(at)},${y(getLimit(roofs, at))}`).join(" ");
    const [shift, anchor] = across.locate(intensity) > 0.6 ? [-9, "end"] : [9, "start"];
    const drawPoint = ({ name, rate }, place) => {
      const isOwn = place === 0;
      const hasRoom = isOwn || Math.abs(y(rate) - y(points[0].rate)) > LINE_HEIGHT;
      const label = { class: isOwn ? "best" : "", x: x(intensity) + shift, y: y(rate) + 9, "text-anchor": anchor };
      return [
        dot(x(intensity), y(rate), isOwn, `${name}: ${quantity(rate, "FLOP/s")}`),
        hasRoom && svg("text", label, name),
      ];
    };
    return [
      svg("polygon", { class: "under", points: `${roof} ${AREA.right},${AREA.bottom} ${AREA.left},${AREA.bottom}` }),
      svg("polyline", { class: "roof", points: roof }),
      svg("text", { x: AREA.right, y: y(roofs.flops) - 4, "text-anchor": "end" }, quantity(roofs.flops, "FLOP/s")),
      points.map(drawPoint).reverse(),
    ];
  });
}

export function drawRoofline(run) {
  if (run && isSourceRun(run)) return empty("Without a definition, the kernel's work is unknown.");
  const report = run && getTimed(run);
  if (!report?.time) return explainAbsence(run, "The kernel's rate, against the device's limits.");
  const roofs = getRoofs(run, report.time);
  if (!roofs) return empty(`The device's roofs ${isUnfinished(run) ? "are measured last" : "were not measured"}.`);
  const { flops_per_second: rate, bytes_per_second: traffic } = report.time;
  if (!(rate > 0 && traffic > 0))
    return empty(`It only moves data: ${quantity(traffic, "B/s")}, or ${percent(traffic / roofs.bytes)} of the roof.`);

  const intensity = report.flops / report.bytes;
  const rivals = getBaselines(run).filter(({ seconds }) => seconds);
  const points = [{ name: "KGen", rate }, ...rivals.map(({ name, speedup }) => ({ name, rate: rate / speedup }))];
  const limit = getLimit(roofs, intensity);
  const bound = limit < roofs.flops ? `the memory roof, ${quantity(roofs.bytes, "B/s")}` : "the arithmetic roof";
  return [drawChart(roofs, intensity, points), html("p", {}, `${percent(rate / limit)} of ${bound}. ${roofs.source}`)];
}
