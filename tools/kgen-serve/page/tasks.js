// The short jobs that lead to a definition. One runs at a time, and is picked up again after a reload.

import { follow, post } from "./api.js";
import { byId, fill, html, message, smallButton } from "./dom.js";
import { change, draft, replace } from "./draft.js";
import { sentence } from "./format.js";

const TASKS = {
  search: { box: "ask-messages", label: "Searching…" },
  write: { box: "definition-messages", label: "Preparing a definition…" },
  lift: { box: "ask-messages", label: "Lifting the kernel, and running it beside its definition…" },
  check: { box: "definition-messages", label: "Checking…" },
};

const showError = (kind, text) => fill(byId(TASKS[kind].box), message("bad", text));

function takeOutcome({ kind, request, define: outcome, state }) {
  if (kind === "search") {
    const picks = outcome.hits.slice(0, 3).map((hit) => hit.id);
    change({ hits: outcome.hits, picks });
    return fill(byId("ask-messages"), outcome.notes.map((note) => message("warn", sentence(note))));
  }
  const { notes, missing, rounds, checks, example, origin } = outcome;
  const text = request.definition ?? outcome.definition;
  const findings = { text, notes, missing, rounds, checks, example, passed: state === "done" };
  if (kind === "check") return change({ findings });
  // With no model, the closest definitions are all that there is to offer.
  if (origin === "library" && !draft.hits?.length) change({ hits: outcome.hits, picks: [] });
  if (text) replace({ definition: text, findings, source: { origin, text, cuda: request.cuda } });
}

export async function followTask() {
  const { id, kind } = draft.task;
  const box = byId(TASKS[kind].box);
  const progress = html("span", {}, TASKS[kind].label);
  const cancel = () => post(`jobs/${id}/cancel`).catch((error) => showError(kind, error.message));
  fill(box, message("busy", progress, smallButton("Cancel", cancel)));
  box.scrollIntoView({ behavior: "smooth", block: "nearest" });
  try {
    let job;
    for await (job of follow(id)) fill(progress, job.log.at(-1) ?? TASKS[kind].label);
    fill(box);
    if (job.define) takeOutcome(job);
    if (kind === "lift") byId("as-source").open = job.state === "failed";
    if (job.state === "failed") showError(kind, job.define?.error ?? job.error);
    else if (job.state !== "done") fill(box, message("warn", sentence(job.state)));
  } catch (error) {
    showError(kind, error.message);
  }
  change({ task: null });
}

export async function startTask(kind, request) {
  for (const { box } of Object.values(TASKS)) fill(byId(box));
  change({ task: { kind } });
  try {
    change({ task: { kind, id: (await post(`start/${kind}`, request)).id } });
  } catch (error) {
    change({ task: null });
    return showError(kind, error.message);
  }
  await followTask();
}
