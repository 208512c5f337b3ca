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

function drawFindings({ checks, missing, notes, rounds, example, passed }) {
  const faults = rounds.filter(({ fault }) => fault).map(({ round, fault }) => `Round ${round}: ${fault}`);
  const describe = ({ verdict, against, sizes }) => sentence(`${verdict} against ${against}${sizes && `, at ${sizes}`}`);
  const assume = ({ field, assumed }) => sentence(`the request gives no ${field}${assumed && `; the model chose: ${assumed}`}`);
  const worked = example && fold("Worked example", "Is this what you mean?", `${example.sizes}\n${example.text}`.trim());
  if (worked) worked.open = true;
  return [
    checks.map((check) => message(passed && check.verdict !== "inconclusive" ? "good" : "warn", describe(check))),
    missing.map((omission) => message("warn", assume(omission))),
    // The tool's advice on its own flags is of no use here.
    notes.filter((note) => !/ --\w/.test(note)).map((note) => message("idle", sentence(note))),
    faults.length > 0 && fold("Sent back to the model", count(faults.length, "time"), faults.join("\n\n")),
    worked,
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
