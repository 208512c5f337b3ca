// A run's code at each stage, and its downloads. The server compiles a stage when it is first asked for.

import { getStage } from "./api.js";
import { colour } from "./colour.js";
import { byId, fill, html, message, smallButton, update } from "./dom.js";
import { isSourceRun } from "./figures.js";
import { duration, factor } from "./format.js";

const STAGES = [
  ["kgen", "KGen", "The definition, in the kgen dialect."],
  ["kernels", "Kernels", "Its statements, grouped into kernels."],
  ["linalg", "Linalg", "Each kernel as Linalg on tensors with named dimensions."],
  ["schedule", "Schedule", "How the kernels run, in the Transform dialect."],
  ["tiled", "Tiled", "The kernels, cut into tiles."],
  ["tile", "Tile", "The tile dialect: what one block does with a tile."],
  ["nvvm", "Lowered", "NVVM for a GPU, and vectors for the CPU."],
  ["llvm", "LLVM", "LLVM IR."],
  ["ptx", "PTX", "The GPU's code."],
];
const UNRUN_PTX = "The PTX for an H100, by the heuristic's schedule. This run was on the CPU, so it has not been run.";

function describeTuning({ steps, parameters, ending, notes = [] }) {
  const describe = (step) =>
    `${duration(step.old_seconds)} → ${duration(step.new_seconds)}, ${factor(step.gain)}: ${step.description}`;
  const choices = Object.entries(parameters).map(([name, value]) => `  ${name} = ${value}`);
  return [...steps.map(describe), `Tuning ended: ${ending}.`, ...notes, "", "Parameters", ...choices].join("\n");
}

/** A tab has its `text` at hand, or else is a stage. */
function getTabs(run) {
  const written = (id, label, hint, text) => (text ? [{ id, label, hint, text }] : []);
  const stages = STAGES.map(([id, label, hint]) => ({ id, label, hint }));
  if (run.request.device === "cpu") stages.at(-1).hint = UNRUN_PTX;
  return [
    ...written("explanation", "Summary", "What the kernels do, before any tuning.", run.explanation),
    ...written("source", "CUDA", "The tuned source.", run.tuning?.source),
    ...(run.explanation ? stages : []),
    ...written("steps", "Steps", "What tuning won, and its parameters.", run.tuning && describeTuning(run.tuning)),
    ...written("log", "Log", "What the tools said.", run.log.join("\n")),
  ];
}

function getDownloads(run) {
  const text = (value) => async () => new Blob([value]);
  const stage = (name) => () => getStage(run.id, name);
  const report = ["Report", "report.json", text(JSON.stringify(run, null, 2))];
  if (isSourceRun(run)) return run.tuning?.source ? [["Tuned CUDA", "cu", text(run.tuning.source)], report] : [report];
  return [
    ["Definition", "json", text(run.request.definition)],
    ["Schedule", "schedule.mlir", stage("schedule")],
    ["PTX", "ptx", stage("ptx")],
    ["Cubin", "cubin", stage("cubin")],
    ["Plain CUDA", "cu", stage("cuda")],
    report,
  ];
}

async function download(name, getBlob) {
  fill(byId("download-messages"));
  try {
    const address = URL.createObjectURL(await getBlob());
    html("a", { href: address, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
  } catch (error) {
    fill(byId("download-messages"), message("bad", error.message));
  }
}

let chosen = "explanation";
const fetched = new Map();

function drawTab(run, tab) {
  const box = byId("stage");
  if (tab.text !== undefined) return update(box, tab.text, () => (tab.id === "source" ? colour(tab.text) : tab.text));
  const key = [run.id, Boolean(run.tuned), tab.id].join();
  update(box, key, () => {
    const show = (content) => box.drawnKey === JSON.stringify(key) && fill(box, content).scrollTo(0, 0);
    if (!fetched.has(key)) fetched.set(key, getStage(run.id, tab.id).then((blob) => blob.text()));
    fetched.get(key).then(
      (text) => show(colour(text)),
      (error) => {
        fetched.delete(key);
        show(message("bad", error.message));
      },
    );
    return "Compiling…";
  });
}

export function drawCode(run) {
  const tabs = run ? getTabs(run) : [];
  byId("code").hidden = tabs.length === 0;
  if (tabs.length === 0) return;
  const tab = tabs.find(({ id }) => id === chosen) ?? tabs[0];
  const bar = byId("stages");
  const labels = tabs.map(({ id, label }) => [id, label]);
  update(bar, labels, () => labels.map(([value, label]) => html("button", { role: "tab", value }, label)));
  for (const button of bar.children) {
    button.ariaSelected = button.value === tab.id;
    button.onclick = () => {
      chosen = button.value;
      drawCode(run);
    };
  }
  fill(byId("stage-hint"), tab.hint);
  drawTab(run, tab);

  const name = (run.check ?? run.tuning)?.name ?? "kernel";
  const drawButton = ([label, suffix, getBlob]) => smallButton(label, () => download(`${name}.${suffix}`, getBlob));
  update(byId("downloads"), [run.id, run.state, run.step], () => [
    html("span", { class: "quiet" }, "Download"),
    getDownloads(run).map(drawButton),
  ]);
}
