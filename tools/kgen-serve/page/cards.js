// The four status cards. Each says what was measured, and on what, or else why nothing was.

import { isUnfinished } from "./api.js";
import { html } from "./dom.js";
import { getBaselines, getSeconds, getTimed, getTrials, isSourceRun } from "./figures.js";
import { count, duration, factor, percent, sentence } from "./format.js";

const card = (tone, value, ...details) => ({ tone, value, details });

/** For a card whose figure has not come. `steps` maps the steps that work on it to their words. */
function pending(run, steps, failure = "Not measured") {
  const label = steps[run.step];
  if (run.state === "running" && label) return card("busy", label);
  if (isUnfinished(run)) return card("idle", "Waiting");
  return run.state === "failed" && label ? card("bad", failure) : card("idle", "Not measured");
}

const countKernels = ({ kernels, target }) =>
  `${count(Object.keys(kernels).length, "kernel")} for ${target === "cpu" ? "the CPU" : target}`;

function describeKernel(run) {
  const seconds = getSeconds(run);
  if (isSourceRun(run)) {
    if (!seconds) return pending(run, { tuning: "Tuning…" }, "Failed");
    return card("good", duration(seconds), `Your source, on ${run.tuning.device}.`);
  }
  if (!run.explanation) return pending(run, { explanation: "Compiling…" }, "Refused");
  const report = getTimed(run) ?? run.check;
  const kernels = report && countKernels(report);
  if (!seconds) return card("good", "Compiled", kernels && `${kernels}, not timed.`);
  if (run.state === "running" && run.step === "tuning" && run.request.rounds > 0)
    return card("busy", "Tuning…", `${duration(seconds)} untuned; ${getTrials(run).length} timed.`);
  if (!run.tuned?.time) return card("good", duration(seconds), `${kernels}, by the heuristic's schedule.`);
  const gain = run.tuning.heuristic_seconds / run.tuning.seconds;
  return card("good", duration(seconds), `${kernels}. Tuning gained ${factor(gain)}.`);
}

function describeBaseline(run) {
  const [main, ...others] = getBaselines(run);
  const { device, cuda } = run.request;
  if (device === "emulator") return card("idle", "Not measured", "The emulator has no times.");
  if (device === "cpu") {
    const what = cuda ? "Your kernel, as host C++, takes" : "Plain loops take";
    const standIn = main?.seconds && `${what} ${duration(main.seconds)} on the CPU.`;
    return card("idle", "Not measured", "It needs a GPU.", standIn);
  }
  if (!main) return pending(run, { [cuda ? "tuning" : "heuristic"]: "Timing…" });
  const rest = others.map(({ name, seconds, note }) => `${name}, for ${note}: ${duration(seconds)}.`);
  if (!main.seconds) return card("warn", "Not measured", sentence(main.note), rest);
  return card("good", duration(main.seconds), cuda ? "Your own kernel." : "A naive kernel.", rest);
}

function describeCorrectness(run) {
  if (isSourceRun(run)) {
    if (!run.tuning) return pending(run, { tuning: "Comparing…" }, "Failed");
    return card("good", "Agrees", "With your own kernel.");
  }
  const check = (run.tuned ?? run.check)?.check;
  if (!check) return pending(run, { check: "Checking…" }, "Failed");
  if (check.verdict === "wrong") return card("bad", "Wrong", sentence(check.fault));
  if (check.verdict === "inconclusive") return card("warn", "Inconclusive", "Most elements are ill-conditioned.");

  const outputs = Object.values(check.outputs);
  const checked = count(outputs.reduce((sum, output) => sum + output.checked, 0), "element");
  const extent = outputs.some((output) => output.sampled) ? `A sample of ${checked}` : `All ${checked}`;
  const used = Math.max(0, ...outputs.map((output) => output.tolerance_used));
  const details = `${extent} match float64${used >= 0.01 ? `, within ${percent(used)} of the tolerance` : ""}.`;
  if (!run.request.cuda) return card("good", "Right", details);
  if (run.tuning) return card("good", "Right", details, "It agrees with your kernel.");
  if (isUnfinished(run)) return card("busy", "Comparing…", details);
  return card("warn", "Partly checked", details, "This run has not shown that it agrees with your kernel.");
}

function describeSpeedup(run) {
  const { device, cuda } = run.request;
  if (device === "emulator") return card("idle", "Not measured", "The emulator has no times.");
  const baselines = getBaselines(run);
  if (baselines.length === 0) return pending(run, { [cuda ? "tuning" : "heuristic"]: "Timing…" });
  const [main, ...others] = baselines.filter(({ seconds }) => seconds);
  if (!main) return card("warn", "Not measured", sentence(baselines[0].note));
  const rest = others.map(({ name, speedup, note }) => `${factor(speedup)} over ${name}, for ${note}.`);
  const where = device === "gpu" ? "" : cuda ? " as host C++, which says nothing about a GPU" : ", on the CPU";
  // The user's kernel is timed in another process than the one that gave the first card's time.
  const beside = main.seconds / main.speedup;
  const drift = Math.abs(beside / getSeconds(run) - 1) > 0.05 && `Timed beside it, KGen's took ${duration(beside)}.`;
  const tone = main.speedup < 1 ? "warn" : "good";
  return card(tone, factor(main.speedup), `Over ${main.name}${where}.`, drift, rest);
}

const CARDS = [
  ["Kernel", describeKernel, "The compiled kernel's time."],
  ["CUDA baseline", describeBaseline, "A naive kernel, cuBLAS, or your own."],
  ["Correctness", describeCorrectness, "Its results, against float64."],
  ["Speedup", describeSpeedup, "Over the baseline."],
];

export const describeCards = (run) =>
  CARDS.map(([title, describe, purpose]) => ({
    title,
    ...(run ? describe(run) : card("idle", "No run yet", purpose)),
  }));

export const drawCard = ({ title, tone, value, details }) =>
  html(
    "div",
    { class: `card ${tone}`, role: "group", "aria-label": title },
    html("h3", {}, title),
    html("strong", {}, value),
    html("p", {}, details.flat().filter(Boolean).join(" ")),
  );
