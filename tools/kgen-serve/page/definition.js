// The third step: the definition, where it came from, and what has been checked of it.

import { byId, fill, html, message, update } from "./dom.js";
import { bringBack, draft, onChange } from "./draft.js";
import { count, sentence } from "./format.js";
import { startTask } from "./tasks.js";

const ORIGINS = {
  model: "Written by the model",
  library: "From the library, not fitted to your words",
  lifted: "Lifted from your kernel",
  history: "From an earlier run",
};

function describeOrigin() {
  const origin = draft.definition && ORIGINS[draft.source?.origin];
  if (!origin) return "";
  return draft.source.text === draft.definition ? origin : "Edited";
}

const fold = (title, hint, text) =>
  html("details", {}, html("summary", {}, `${title} `, html("span", { class: "quiet" }, hint)), html("pre", {}, text));

/** One message for the checks that differ only in their sizes. */
function drawChecks(checks, passed) {
  const groups = Object.groupBy(checks, ({ verdict, against }) => `${verdict} against ${against}`);
  return Object.entries(groups).map(([finding, group]) => {
    const sizes = group.map((check) => check.sizes).join("; ");
    const tone = passed && group[0].verdict === "right" ? "good" : "warn";
    return message(tone, sentence(sizes ? `${finding}, at ${sizes}` : finding));
  });
}

function drawOmission({ field, assumed }) {
  return message("warn", sentence(`the request gives no ${field}${assumed && `; the model chose: ${assumed}`}`));
}

function drawExample({ sizes, text }) {
  return Object.assign(fold("Worked example", "Is this what you mean?", `${sizes}\n${text}`.trim()), { open: true });
}

function drawFindings({ checks, missing, notes, rounds, example, passed }) {
  const faults = rounds.filter(({ fault }) => fault).map(({ round, fault }) => `Round ${round}: ${fault}`);
  return [
    drawChecks(checks, passed),
    missing.map(drawOmission),
    // The tool's advice on its own flags is of no use here.
    notes.filter((note) => !/ --\w/.test(note)).map((note) => message("idle", sentence(note))),
    faults.length > 0 && fold("Sent back to the model", count(faults.length, "time"), faults.join("\n\n")),
    example && drawExample(example),
  ];
}

function draw() {
  // Findings hold only for the text that was checked.
  const findings = draft.findings?.text === draft.definition ? draft.findings : null;
  update(byId("findings"), findings, () => findings && drawFindings(findings));
  fill(byId("origin"), describeOrigin());
  byId("restore").hidden = !draft.earlier?.length;
  byId("check").disabled = Boolean(draft.task);
}

export function setUpDefinition() {
  byId("check").onclick = () => startTask("check", { definition: draft.definition });
  byId("restore").onclick = bringBack;
  onChange(draw);
}
